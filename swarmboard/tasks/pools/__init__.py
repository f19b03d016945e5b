"""The `recorded:` backbones: pools of replies that others have published, or that a user has saved."""
