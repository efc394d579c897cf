"""The hooks that every run has."""

import itertools
from typing import Any

import torch
from mmengine.dist import get_rank
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from gaeor_mm.datasets.sampling import batches_from, seed_generators
from gaeor_mm.errors import InputError, listing

_SKIPPED = "skipped_steps"  # in the message hub, which a checkpoint keeps


def skipped_steps(runner: Runner) -> int:
    return runner.message_hub.get_info(_SKIPPED, 0)


class StepSeedHook(Hook):
    """Seeds dropout from (seed, step, rank), so a resumed run draws what an unbroken one does."""

    priority = "HIGHEST"

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: object = None) -> None:
        seed = seed_generators(runner.seed, runner.iter, get_rank())
        if torch.cuda.is_available():
            torch.cuda.manual_seed(seed)


class StepLoopHook(Hook):
    """Fits a loop by steps, which MMEngine runs as one long epoch."""

    priority = "HIGHEST"

    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        if not isinstance(loop, IterBasedTrainLoop):
            return
        # The loop draws and discards a batch for each step that a checkpoint has behind it.
        behind = itertools.repeat(None, loop.iter)
        loop.dataloader_iterator = itertools.chain(behind, batches_from(loop.dataloader, loop.iter))
        runner.log_processor.by_epoch = False
        for hook in runner.hooks:
            if isinstance(hook, CheckpointHook) and hook.by_epoch:
                hook.by_epoch, hook.interval = False, hook.interval * len(loop.dataloader)
                hook.filename_tmpl = hook.filename_tmpl.replace("epoch", "iter")


class ValidationLossHook(Hook):
    """Logs the val split's loss as ``val_loss``, by which name a hook may monitor it too.

    As ``loss`` it would join the training loss's curve, and be averaged with earlier epochs'.
    """

    priority = "HIGH"  # after the scores reach the message hub, and before the log reads them

    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if "loss" in metrics and "val_loss" not in metrics:
            metrics["val_loss"] = metrics["loss"]
            for name in ("val/loss", "val/val_loss"):
                runner.message_hub.log_scalars.pop(name, None)
            runner.message_hub.update_scalar("val/val_loss", metrics["loss"])


class FiniteLossHook(Hook):
    """Stops a run whose loss isn't finite, before it can replace a good checkpoint.

    Under float16 a loss scaler skips each step whose gradients overflow, which keeps the weights
    sound. Those steps are counted.
    """

    ADVICE = "; lower optim_wrapper.optimizer.lr, or set precision=float32"
    PATIENCE = 10  # losses in a row
    LEAST_SCALE = 2.0**-14  # Thirty halvings from where the scaler starts.

    def __init__(self) -> None:
        self.in_a_row, self.scale = 0, 0.0

    def before_train(self, runner: Runner) -> None:
        scaler = getattr(runner.optim_wrapper, "loss_scaler", None)
        self.scale = scaler.get_scale() if scaler else 0.0

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: Any = None
    ) -> None:
        scaler, step = getattr(runner.optim_wrapper, "loss_scaler", None), runner.iter + 1
        self.in_a_row = 0 if outputs["loss"].isfinite() else self.in_a_row + 1
        if self.in_a_row >= (self.PATIENCE if scaler else 1):
            terms = [n for n, value in outputs.items() if "loss_" in n and not value.isfinite()]
            raise InputError(
                f"{listing(terms or ['loss'])}: not finite at step {step}{self.ADVICE}"
            )
        if scaler:
            before, self.scale = self.scale, scaler.get_scale()
            if self.scale < before:  # the scaler's only sign of a skipped step
                runner.message_hub.update_info(_SKIPPED, skipped_steps(runner) + 1)
            if self.scale < self.LEAST_SCALE:
                raise InputError(f"the gradients: not finite up to step {step}{self.ADVICE}")

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        state = checkpoint["state_dict"]
        if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
            raise InputError(f"{listing(broken)}: not finite after step {runner.iter}{self.ADVICE}")
