"""The pictures beside a leaderboard."""
