"""What a dataset does for each sample."""
