"""Datasets, loaders and samplers, and what they are built from."""
