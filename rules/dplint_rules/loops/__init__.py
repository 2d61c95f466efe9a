"""DPL5xx: training loops and their epochs."""
