#!/usr/bin/env bash
# Usage: launch.sh SCRIPT PROCESSES [ARGUMENTS...]
set -euo pipefail
tools=$(dirname "$0")

# The active environment's Python; failing that, the one that `make install` made.
python=python
if [ -z "${VIRTUAL_ENV:-}${CONDA_PREFIX:-}" ] && [ -x "$tools/../.venv/bin/python" ]; then
    python=$tools/../.venv/bin/python
fi

exec "$python" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" --nproc-per-node="$2" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    -- "$tools/$1" "${@:3}" --launcher pytorch
