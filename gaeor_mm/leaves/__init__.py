"""Finding the leaves on a sheet, and cutting each one out."""
