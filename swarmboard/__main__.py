from swarmboard.cli import main

main("python -m swarmboard")
