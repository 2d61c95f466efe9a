"""What plain Python code means: names, values, calls and control flow. Knows nothing of torch."""
