"""MMEngine's Runner and checkpoint hook, with public names for the private steps that we change."""

import logging
from typing import Any

import torch
from mmengine.device import utils as device_utils
from mmengine.hooks import CheckpointHook
from mmengine.model import BaseModel
from mmengine.runner import Runner
from torch import nn

from gaeor_mm.compat.distributed import wrap_on_cpu
from gaeor_mm.utils.threads import cores

# The environment, config, hooks and optimiser groups, and notices of MMEngine's own old calls.
_FOR_THE_FILE = (
    *("\n-----", "Config:", "Hooks will be executed", "paramwise_options", "Exp name"),
    *("Distributed training is not used", '"FileClient" will be', '"HardDiskBackend" is'),
    *("The prefix is not set", "Advance dataloader", "Resumed iteration number is not"),
)


def is_news(record: logging.LogRecord) -> bool:
    """A filter for the console. The log file keeps everything."""
    text = str(record.msg)
    return not text.startswith(_FOR_THE_FILE) and not text.endswith("requires_grad=False")


def use_device(device: str) -> None:
    """MMEngine settles on a device as it is imported, and offers no way to choose another."""
    device_utils.DEVICE = device


def loader_options(loader: dict[str, Any], device: str) -> dict[str, Any]:
    """Options that follow from the machine: ``persistent_workers`` without workers is an error."""
    workers = min(loader.get("num_workers", 0), cores())
    return {
        "num_workers": workers,
        "persistent_workers": workers > 0 and loader.get("persistent_workers", True),
        "pin_memory": device == "cuda" and loader.get("pin_memory", True),
    }


class OpenRunner(Runner):
    """A Runner whose subclass says how the weights start, to train and to score."""

    _has_loaded: bool

    @property
    def classifier(self) -> BaseModel:
        """The model without the wrappers of DDP and test-time augmentation."""
        model = self.model
        while hasattr(model, "module"):
            model = model.module
        return model

    def start_training(self) -> None:
        """Called by ``train`` alone, once the loop, optimiser and schedule are built."""
        super()._init_model_weights()

    def start_scoring(self) -> None:
        """Called by ``val`` and ``test``, unless the model was trained or loaded already."""

    def move_to(self, epoch: int, step: int) -> None:
        self.train_loop._epoch, self.train_loop._iter = epoch, step

    def _init_model_weights(self) -> None:
        self.start_training()
        self._has_loaded = True

    def load_or_resume(self) -> None:
        if not self._has_loaded:
            self.start_scoring()
            self._has_loaded = True

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        model.train()  # Swin freezes its stages only now, and DDP must see them frozen.
        if not self.distributed or device_utils.get_device() != "cpu":
            return super().wrap_model(model_wrapper_cfg, model)
        options = {"find_unused_parameters": self.cfg.get("find_unused_parameters", False)}
        options |= {key: value for key, value in (model_wrapper_cfg or {}).items() if key != "type"}
        return wrap_on_cpu(model, **options)

    def _maybe_compile(self, target: str) -> None:
        """``compile=True`` takes the loss, which is one graph; MMEngine's whole step is not."""
        if target == "train_step" and (options := self.cfg.get("compile")):
            options = options if isinstance(options, dict) else {}
            self.classifier.loss = torch.compile(self.classifier.loss, **options)


class OpenCheckpointHook(CheckpointHook):
    """A ``CheckpointHook`` whose subclass writes the periodic checkpoints."""

    def save(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        raise NotImplementedError

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        self.save(runner, step, meta)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, Any]) -> None:
        if hasattr(self, "file_backend"):  # MMEngine sets it in training, and fails in a lone val.
            super().after_val_epoch(runner, metrics)
