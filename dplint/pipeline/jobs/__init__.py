"""Whether a job has several ranks, and which framework runs it."""
