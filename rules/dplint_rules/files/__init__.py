"""DPL0xx: files that cannot be checked."""
