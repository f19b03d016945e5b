"""The model handle, and the engines, cache and tape behind it."""
