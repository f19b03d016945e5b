"""Everything between a configuration and a run folder. Start with `contracts.py`."""
