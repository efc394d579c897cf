"""Choosing a device, and saying why a GPU that is there cannot be used."""

import logging
import os
import re
import subprocess

import torch

from gaeor_mm.errors import InputError

# What PyTorch's CUDA 13 builds need; its CUDA 12.6 builds take older cards and drivers.
_CUDA_13_DRIVER, _CUDA_13_CAPABILITY = 580, 7.5


def _nvidia_card() -> tuple[str, int, float] | None:
    """The first card's name, driver and compute capability, as the driver itself reports them."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.match(r"(.+), (\d+)[\d.]*, ([\d.]+)", answer)
    return (found[1], int(found[2]), float(found[3])) if found else None


def cuda_works() -> bool:
    """``is_available`` is true also for a card that is older than every kernel in the build."""
    if not torch.cuda.is_available():
        return False
    built = [int(m[1]) for name in torch.cuda.get_arch_list() if (m := re.match(r"sm_(\d+)", name))]
    major, minor = torch.cuda.get_device_capability()
    return not built or min(built) <= 10 * major + minor


def idle_card() -> str | None:
    """Why this machine's NVIDIA card goes unused, unless it has none or it was hidden."""
    if cuda_works() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if (card := _nvidia_card()) is None:
        return None
    name, driver, capability = card
    build = "13" if driver >= _CUDA_13_DRIVER and capability >= _CUDA_13_CAPABILITY else "12.6"
    return (
        f"torch {torch.__version__} cannot use this machine's {name} (driver {driver}, compute "
        f"capability {capability}): install the CUDA {build} build of torch and torchvision, or "
        "give --device cpu"
    )


def choose_device(device: str | None) -> str:
    """A GPU if there is one that works, unless a device is named."""
    if device is None and (cause := idle_card()):
        logging.getLogger("gaeor_mm").warning("note: %s", cause)
    device = device or ("cuda" if cuda_works() else "cpu")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {device!r} is not available") from error
    return device


def choose_for_training(device: str | None) -> str:
    """Training stops beside an idle card, where it would silently take a hundred times as long."""
    if device not in (None, "cpu", "cuda", "mps"):
        raise InputError(
            f"the device must be cpu, cuda or mps, not {device!r}; CUDA_VISIBLE_DEVICES picks cards"
        )
    if device in (None, "cuda") and (cause := idle_card()):
        raise InputError(cause)
    return choose_device(device or ("mps" if torch.backends.mps.is_available() else None))


def device_name(device: str) -> str:
    if device == "cuda":
        return f"cuda ({torch.cuda.get_device_name()})"
    return f"cpu ({torch.get_num_threads()} threads)" if device == "cpu" else device
