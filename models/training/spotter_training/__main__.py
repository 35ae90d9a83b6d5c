"""Lets `python -m spotter_training` stand in for `spotter-train`."""

from .cli import main

main()
