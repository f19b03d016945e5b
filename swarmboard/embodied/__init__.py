"""The world that embodied tasks and systems share: rooms, chores, plans, the rules and their two back ends."""
