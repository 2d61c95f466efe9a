"""Proofs that a fix changes nothing but its bug. What they cannot prove becomes its assumption."""
