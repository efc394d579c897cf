#!/usr/bin/env bash
usage="usage: dist_train.sh CONFIG PROCESSES [options of train.py]"
exec bash "$(dirname "$0")/launch.sh" train.py "${2:?$usage}" "$1" "${@:3}"
