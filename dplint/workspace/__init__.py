"""Runs the rules on a project, and keeps the results until an edit touches them."""
