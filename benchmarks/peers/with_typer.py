"""The least that a Typer program with commands can be."""

import typer

app = typer.Typer(add_completion=False, rich_markup_mode=None)  # as ours: help drawn with rich takes twice as long


@app.command()
def run():
    """Does nothing."""


@app.command()
def leaderboard():
    """Does nothing."""


app()
