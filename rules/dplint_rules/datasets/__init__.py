"""DPL2xx: datasets that give the wrong samples."""
