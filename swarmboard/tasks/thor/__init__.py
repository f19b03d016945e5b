"""The AI2-THOR tasks: recorded scenes, and the chores in them."""
