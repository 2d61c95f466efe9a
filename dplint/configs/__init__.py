"""YAML, JSON, TOML and Python configs as data, with the line of each value. Nothing is run."""
