"""A report in each format. Names come from users and replies from models, so all text is escaped."""
