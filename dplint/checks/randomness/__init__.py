"""Which random numbers repeat."""
