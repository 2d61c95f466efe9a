"""The rules that ship with dplint."""
