"""The embodied track's tables and plots."""
