"""Multi-agent reinforcement learning: what LGC-MARL and the learning baselines share."""
