#!/usr/bin/env bash
# Prints the Python that has this package: the one on the PATH, or the one that `make install` made.
# The current folder is left off its path, since a checkout would pass for an installed package.
has_package='import sys; del sys.path[0]; from importlib.util import find_spec
sys.exit(not (find_spec("gaeor_mm") and find_spec("mmpretrain")))'

for python in python "$(dirname "$0")/../.venv/bin/python" python3; do
    if "$python" -c "$has_package" 2>/dev/null; then
        command -v "$python"
        exit
    fi
done
echo "No Python here has gaeor_mm: run make install, or activate the environment that has it." >&2
exit 1
