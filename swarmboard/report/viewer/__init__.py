"""The HTML board: a static site that needs no network and no server."""
