"""`auto_dataloader` and its parts."""
