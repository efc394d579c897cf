"""The same as ``gaeor train``."""

import sys

from gaeor_mm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
