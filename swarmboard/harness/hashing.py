"""Hashes that are the same in every process and on every machine."""

import hashlib
import json


def digest(*values: object) -> str:
    """128 bits, in hex, of JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def derive_seed(*values: object) -> int:
    """31 bits, which every server accepts as a seed."""
    return int(digest(*values)[:8], 16) >> 1
