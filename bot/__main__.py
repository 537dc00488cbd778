"""`python -m bot` is the same as `poolwarden`."""

from bot.cli.main import run

run()
