"""Finding the leaves on a sheet, cutting each one out, and measuring it."""

VERSION = 3  # Count up whenever the same picture would give other cut-outs.
