"""Every work-around for MMEngine 0.10.7 and MMPretrain 1.2.0 on current PyTorch and NumPy.

Each has its test in ``tests/test_compat.py``. Nothing heavy is imported until it is needed.
"""

from __future__ import annotations

import importlib.util
import logging
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gaeor_mm.files import CONFIGS

if TYPE_CHECKING:
    from torch import nn


class _AfterImport:
    """An import finder that lets the others find a module, and calls back once it has run."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self.name, self.callback, self.searching = name, callback, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_call_back(module: ModuleType) -> None:
                execute(module)
                self.callback()

            spec.loader.exec_module = execute_and_call_back
        return spec


def when_imported(name: str, callback: Callable[[], None]) -> None:
    """Call back now if the module is loaded, or else as soon as it is.

    Importing MMPretrain takes seconds, which ``gaeor --help``, ``gaeor check`` and prediction with
    an ONNX file must not pay.
    """
    if name in sys.modules:
        callback()
    else:
        sys.meta_path.insert(0, _AfterImport(name, callback))  # type: ignore[arg-type]


def patch_mmengine() -> None:
    """Let ``_base_`` say ``gaeor_mm::NAME.py``: MMEngine knows only OpenMMLab's own packages."""
    from mmengine import Config

    locate = Config._get_cfg_path

    def locate_ours_too(base: str, filename: str) -> tuple[str, str | None]:
        package, _, name = base.partition("::")
        return (str(CONFIGS / name), None) if package == "gaeor_mm" else locate(base, filename)

    Config._get_cfg_path = staticmethod(locate_ours_too)
    # Notices about upstream's own use of its dependencies, on which our users cannot act.
    warnings.filterwarnings("ignore", message="Fail to import ``MultiScaleDeformableAttention")
    warnings.filterwarnings("ignore", message="Only use 'alpha' for pillow backend")
    warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
    warnings.filterwarnings("ignore", message=".*torch.jit.script.* is (deprecated|not supported)")


def is_news(record: logging.LogRecord) -> bool:
    """A log filter against MMEngine's notices of its own deprecated calls, in every run."""
    stale = ('"FileClient" will be', '"HardDiskBackend" is', "The prefix is not set", "Exp name")
    return not str(record.msg).startswith(stale)


def patch_mmpretrain() -> None:
    """Turn off the multimodal models, which fail to import beside a current transformers."""
    from mmpretrain.utils import dependency

    dependency.WITH_MULTIMODAL = False


def checkpoint_globals() -> list[Any]:
    """What ``torch.load(weights_only=True)`` must allow to open a Runner's checkpoint.

    The message hub's history is pickled as NumPy arrays, with ``getattr`` calls that fetch four
    methods. The real ``getattr`` would let a file reach any code, so a stand-in takes its name.
    """
    import numpy as np
    from mmengine.logging import HistoryBuffer

    def history_statistic(owner: object, name: str) -> Any:
        if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
            raise ValueError(f"it asks for the attribute {name!r}, which no checkpoint needs")
        return getattr(HistoryBuffer, name)

    rebuilders = {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.int8().__reduce__()[0]}
    return [
        HistoryBuffer,
        (history_statistic, "builtins.getattr"),
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bhilqBHILQefd"},
        *(
            (rebuild, f"numpy.{core}.multiarray.{name}")
            for name, rebuild in rebuilders.items()
            for core in ("core", "_core")
        ),
    ]


def start_process_group(launcher: str, dist_cfg: dict[str, Any]) -> None:
    """Join the other ranks, with gloo on CPUs, where MMEngine would still ask for a GPU."""
    import torch
    from mmengine import dist

    if launcher == "none" or dist.is_distributed():
        return
    if torch.cuda.is_available() or launcher != "pytorch":
        dist.init_dist(launcher, **dist_cfg)
    else:
        torch.distributed.init_process_group("gloo")


def wrap_for_ddp(model: nn.Module, **options: Any) -> nn.Module:
    """MMEngine's DDP wrapper for a CPU, where its Runner would pass ``device_ids``."""
    from mmengine.model import MMDistributedDataParallel

    return MMDistributedDataParallel(module=model, broadcast_buffers=False, **options)


def loader_options(loader: dict[str, Any]) -> dict[str, Any]:
    """Options that follow from the machine: ``persistent_workers`` without workers is an error."""
    import torch

    workers = min(loader.get("num_workers", 0), os.cpu_count() or 1)
    return {
        "num_workers": workers,
        "persistent_workers": workers > 0 and loader.get("persistent_workers", True),
        "pin_memory": torch.cuda.is_available() and loader.get("pin_memory", True),
    }
