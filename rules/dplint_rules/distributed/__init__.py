"""DPL4xx: data in distributed training."""
