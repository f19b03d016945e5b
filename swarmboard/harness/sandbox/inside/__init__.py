"""What runs inside the sandbox: a supervisor, and the programs that it forks.

The harness is out of sight there, so these modules import only each other and the standard library.
"""
