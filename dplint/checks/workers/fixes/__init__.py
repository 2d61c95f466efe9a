"""The code changes that remove these findings, and the proofs that only they need."""
