"""The values that the arguments of a loader can take together."""
