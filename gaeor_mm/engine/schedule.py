"""A schedule that follows the run's real length, and taking it up where a checkpoint left it."""

import logging
import warnings
from typing import Any

from mmengine.logging import print_log
from mmengine.runner import IterBasedTrainLoop

from gaeor_mm.compat.runner import OpenRunner
from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike


def in_steps(schedule: Any, steps: int, epoch_length: int) -> Any:
    """Schedulers' configs for a loop by steps, which MMEngine takes to be one long epoch."""
    if isinstance(schedule, list | tuple):
        return [in_steps(scheduler, steps, epoch_length) for scheduler in schedule]
    if not isinstance(schedule, dict) or not schedule.get("by_epoch", True):
        return schedule
    # MMEngine multiplies by the epoch's length and rounds down.
    return {"end": (steps + 0.5) / epoch_length, **schedule, "convert_to_iter_based": True}


def _replay(runner: OpenRunner) -> None:
    """Step a new schedule up to the present. The stored one would keep its old length."""
    for step in range(1, runner.iter + 1):
        epoch_ends = step % len(runner.train_dataloader) == 0
        for scheduler in runner.param_schedulers or []:
            if epoch_ends or not scheduler.by_epoch:
                scheduler.step()


def take_up(runner: OpenRunner, checkpoint: dict[str, Any], path: PathLike) -> None:
    """Resume the loop and the optimiser's moments. Rates and other settings are the config's."""
    meta, by_steps = checkpoint["meta"], isinstance(runner.train_loop, IterBasedTrainLoop)
    step = meta["iter"] if by_steps else meta["epoch"] * len(runner.train_dataloader)
    if step > runner.max_iters:
        raise InputError(f"{path}: is at step {step}, past this run's end at {runner.max_iters}")
    if step != meta["iter"]:
        cause = "is from within an epoch, or its epochs had another length"
        print_log(
            f"{path} {cause}: epoch {meta['epoch'] + 1} starts anew", "current", logging.WARNING
        )
        checkpoint.pop("gradients", None)
    runner.move_to(0 if by_steps else meta["epoch"], step)
    runner.message_hub.load_state_dict(checkpoint["message_hub"])

    saved, fresh = checkpoint["optimizer"], runner.optim_wrapper.state_dict()
    if [g["params"] for g in saved["param_groups"]] != [g["params"] for g in fresh["param_groups"]]:
        raise InputError(
            f"{path}: its optimiser has other groups of parameters; to start a new run from its "
            f"weights, give --cfg-options load_from={path}"
        )
    schedulers = runner.param_schedulers or []
    if any(getattr(scheduler, "need_val_args", False) for scheduler in schedulers):
        # A schedule that follows the scores cannot be replayed, so it stays as it was stored.
        for scheduler, state in zip(schedulers, checkpoint["param_schedulers"], strict=True):
            scheduler.load_state_dict({**state, "end": scheduler.end})
        runner.optim_wrapper.load_state_dict({**fresh, **saved})
    else:
        learned = {key: saved[key] for key in {"state", "loss_scaler"} & {*saved} & {*fresh}}
        runner.optim_wrapper.load_state_dict({**fresh, **learned})
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of `scheduler.step")
            _replay(runner)

    parameters = dict(runner.classifier.named_parameters())
    for name, gradient in checkpoint.get("gradients", {}).items():
        parameters[name].grad = gradient.to(parameters[name])
    print_log(f"resumed epoch: {runner.epoch}, iter: {runner.iter}", "current")
