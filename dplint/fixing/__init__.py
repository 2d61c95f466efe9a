"""Edits: describing them, applying them in rounds, and writing files without losing any."""
