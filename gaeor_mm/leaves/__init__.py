"""Finding the leaves on a sheet, cutting each one out, and measuring it."""

# Caches go by it. Count up whenever a picture would give other cut-outs, reasons or measures.
VERSION = 5
