"""The same as ``gaeor test``."""

import sys

from gaeor_mm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
