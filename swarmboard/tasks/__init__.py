"""The benchmark tasks, each with its data, prompts, splits and grader. A task calls no model but its judge."""
