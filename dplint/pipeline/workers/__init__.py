"""Which workers read a dataset, and which code runs in them."""
