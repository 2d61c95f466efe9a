"""From a rule's reports to what the user reads."""
