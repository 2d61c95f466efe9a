"""`VariableEpochEngine` and its parts. Only this package imports Ignite."""
