"""Builds the edits of one fix, with the imports and the new names that it needs."""
