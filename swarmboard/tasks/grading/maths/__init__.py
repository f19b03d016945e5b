"""Answers in mathematical notation: reading them from replies, grouping them in votes, and comparing them."""
