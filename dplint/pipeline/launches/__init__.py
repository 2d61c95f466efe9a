"""What the configs that a project is launched with give to its code."""
