"""`python -m jaxtec` is the `jaxtec` command."""

from jaxtec.cli import program

program()
