"""`python -m tandem script.py ARGS` runs a PyTorch program on Tandem."""

from tandem._launch import main

main()
