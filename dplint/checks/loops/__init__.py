"""How a loader is passed over."""
