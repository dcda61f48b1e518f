"""Lets `python -m steepest` run the command line."""

from steepest.cli import main

main()
