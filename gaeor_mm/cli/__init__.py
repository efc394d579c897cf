"""The ``gaeor`` command: argument parsing and printing only."""
