"""The methods that DynaSwarm and LGC-MARL are compared with.

Each file is one method, and an example to copy: give the copy another `name`, and run it with `--system FILE.py`. The
files import only the public API, which is `swarmboard` itself and its modules `thoughts`, `teams`, `workflows`,
`learning` and `marl`. Four also import from `swarmboard.embodied`: RoCo and SMART-LLM take its prompts and its plan
parser, `hand_rule` the layout of an observation, and `round_robin` the oracle's way to build a plan.
"""
