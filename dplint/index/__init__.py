"""What each file of a project holds and imports, told from its text without parsing."""
