"""Process groups and DDP where MMEngine takes a GPU for granted."""

import os
import subprocess
from datetime import timedelta
from typing import Any

import torch
from mmengine import dist
from mmengine.model import MMDistributedDataParallel
from torch import nn

# Where each launcher keeps what torchrun calls RANK, WORLD_SIZE and LOCAL_RANK.
_VARIABLES = {
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
}
# NCCL gives up after ten minutes, and one rank may take longer over its share of large scans.
TIMEOUT = 6 * 3600  # seconds


def start_process_group(launcher: str, device: str, dist_cfg: dict[str, Any]) -> None:
    """Join the other ranks, through gloo on CPUs."""
    if launcher == "none" or dist.is_distributed():
        return
    # Under MPI, MMEngine leaves LOCAL_RANK as it finds it, and every rank would take GPU 0.
    for ours, theirs in zip(("RANK", "WORLD_SIZE", "LOCAL_RANK"), _VARIABLES.get(launcher, ())):
        if theirs in os.environ:
            os.environ[ours] = os.environ[theirs]
    options = {"timeout": TIMEOUT, **dist_cfg}
    if device == "cuda":
        dist.init_dist(launcher, **options)
        return
    if launcher == "slurm" and "MASTER_ADDR" not in os.environ:
        command = ["scontrol", "show", "hostname", os.environ["SLURM_NODELIST"]]
        os.environ["MASTER_ADDR"] = subprocess.check_output(command, text=True).split()[0]
    os.environ.setdefault("MASTER_PORT", str(options.get("port", 29500)))
    torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=options["timeout"]))


def wrap_on_cpu(model: nn.Module, **options: Any) -> nn.Module:
    """MMEngine's DDP wrapper without the ``device_ids`` that its Runner would pass."""
    return MMDistributedDataParallel(module=model, **{"broadcast_buffers": False, **options})
