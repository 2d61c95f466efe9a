"""The language server. Its own process only keeps texts and talks, and workers do the checking."""
