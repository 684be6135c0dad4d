"""`python -m invarlab` is the command line."""

from invarlab.cli import app

app(prog_name="invarlab")
