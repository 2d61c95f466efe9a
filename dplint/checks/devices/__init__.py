"""What is moved to an accelerator, and by which process."""
