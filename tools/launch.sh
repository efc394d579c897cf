#!/usr/bin/env bash
# Usage: launch.sh SCRIPT PROCESSES [ARGUMENTS...]
set -euo pipefail
tools=$(dirname "$0")
python=$(bash "$tools/python.sh")

exec "$python" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" --nproc-per-node="$2" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    -- "$tools/$1" "${@:3}" --launcher pytorch
