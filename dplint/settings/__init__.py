"""What the user has chosen: the config, the installed rules, and which of them are on."""
