"""LGC-MARL (Jia et al., 2025). Start with `method.py`; docs/methods/lgc-marl.md says how it departs from the paper."""
