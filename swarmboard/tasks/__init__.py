"""The benchmarks: data, prompts, splits and graders. A task never calls a model."""
