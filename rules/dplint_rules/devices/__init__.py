"""DPL1xx: tensors on the wrong device."""
