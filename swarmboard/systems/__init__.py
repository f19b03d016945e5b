"""The systems that learn."""
