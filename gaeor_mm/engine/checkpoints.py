"""Checkpoints that are whole or absent, and finding the one to resume from."""

import re
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from gaeor_mm.compat.runner import OpenCheckpointHook
from gaeor_mm.utils.files import whole_file, write_text

POINTER = "last_checkpoint"


def last_checkpoint(work_dir: Path) -> Path | None:
    """The checkpoint that a work folder points to, even if the folder was moved or copied."""
    if not (work_dir / POINTER).is_file():
        return None
    named = Path((work_dir / POINTER).read_text(encoding="utf-8").strip())
    return work_dir / named.name if (work_dir / named.name).is_file() else named


@HOOKS.register_module()
class WholeCheckpointHook(OpenCheckpointHook):
    """``CheckpointHook``, but the last good checkpoint stays until the next is safely on disk.

    MMEngine's deletes first, then writes the checkpoint and its pointer in place. It also loses
    the gradients that have been accumulated for the next update.
    """

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if "optimizer" in checkpoint:
            named = getattr(runner.model, "module", runner.model).named_parameters()
            checkpoint["gradients"] = {n: p.grad.cpu() for n, p in named if p.grad is not None}

    def after_train(self, runner: Runner) -> None:
        step = runner.epoch if self.by_epoch else runner.iter
        is_saved = Path(self.last_ckpt or "").name == self.filename_tmpl.format(step)
        if self.save_last and runner.iter < runner.max_iters and not is_saved:  # stopped early
            self.save(runner, step, {"epoch": runner.epoch, "iter": runner.iter})
        super().after_train(runner)

    def save(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        path = Path(self.out_dir) / self.filename_tmpl.format(step)
        self.last_ckpt = str(path)
        # Between updates each rank holds its own gradients, and only their mean will count.
        for parameter in runner.model.parameters():
            if parameter.grad is not None:
                dist.all_reduce(parameter.grad, "mean")
        if not dist.is_main_process():
            return
        with whole_file(path) as scratch:
            runner.save_checkpoint(
                str(scratch.parent),
                scratch.name,
                save_optimizer=self.save_optimizer,
                save_param_scheduler=self.save_param_scheduler,
                meta=meta,
                by_epoch=self.by_epoch,
            )
        write_text(Path(runner.work_dir) / POINTER, self.last_ckpt)
        if self.max_keep_ckpts > 0:
            name = r"(\d+)".join(map(re.escape, re.split(r"\{.*?\}", self.filename_tmpl)))
            found = ((re.fullmatch(name, file.name), file) for file in path.parent.iterdir())
            saved = sorted((int(m[1]), file) for m, file in found if m and int(m[1]) <= step)
            for _, old in saved[: -self.max_keep_ckpts]:
                old.unlink()
