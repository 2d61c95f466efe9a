"""Which arguments a loader is given."""
