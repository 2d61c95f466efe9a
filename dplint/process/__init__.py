"""What the linter needs of its own process: a deep stack, signals and standard output."""
