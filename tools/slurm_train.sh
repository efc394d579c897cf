#!/usr/bin/env bash
# GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS work as in MMPretrain's script of this name.
set -euo pipefail
usage="usage: slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [options of train.py]"
work_dir=${4:?$usage}
tools=$(dirname "$0")
python=$(bash "$tools/python.sh")
gpus=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}

# shellcheck disable=SC2086 # SRUN_ARGS holds several words.
exec srun --partition="$1" --job-name="$2" --gres="gpu:$per_node" --ntasks="$gpus" \
    --ntasks-per-node="$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
    ${SRUN_ARGS:-} "$python" -u "$tools/train.py" "$3" --work-dir "$work_dir" "${@:5}" --launcher slurm
