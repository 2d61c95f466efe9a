"""Correct building blocks for PyTorch data pipelines."""
