from swarmboard.cli import app

app(prog_name="python -m swarmboard")
