"""How the ranks of a job share the data."""
