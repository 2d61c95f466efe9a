"""Which code the project's entry points can reach, told from its text with no parse."""
