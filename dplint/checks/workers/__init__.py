"""What each worker makes of its copy of a dataset."""
