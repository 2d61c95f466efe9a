"""The passes over a loader, and the loops that make them."""
