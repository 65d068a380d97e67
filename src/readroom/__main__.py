"""`python -m readroom`."""

from readroom.cli import main

main(prog_name="readroom")
