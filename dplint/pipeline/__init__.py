"""What the code means to PyTorch: datasets, loaders, samplers, loops and trainers."""
