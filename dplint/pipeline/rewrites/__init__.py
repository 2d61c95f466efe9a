"""The code changes that remove findings. Each raises `NoFixError` where it cannot be sure."""
