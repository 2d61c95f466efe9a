"""Which objects lie on an accelerator, and which calls move them there."""
