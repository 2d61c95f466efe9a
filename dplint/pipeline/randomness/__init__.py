"""Generators, their seeds, and what is drawn from them."""
