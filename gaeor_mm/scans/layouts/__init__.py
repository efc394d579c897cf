"""The ways in which labelled images lie on disk."""
