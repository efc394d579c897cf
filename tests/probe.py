"""A hook through which a test watches a run in another process, or breaks it."""

import os
import resource
import signal
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmpretrain.registry import HOOKS


def write_half_and_die(checkpoint, filename, **_):
    Path(filename).write_bytes(b"PK" + bytes(1000))
    os.kill(os.getpid(), signal.SIGKILL)


@HOOKS.register_module()
class Probe(Hook):
    def before_train(self, runner):
        Path(runner.work_dir, f"rank{runner.rank}.pid").write_text(str(os.getpid()))

    def before_train_epoch(self, runner):
        if os.environ.get("PROBE_KILL_IN_CHECKPOINT") == str(runner.epoch + 1):
            import mmengine.runner.runner

            mmengine.runner.runner.save_checkpoint = write_half_and_die
        if os.environ.get("PROBE_NO_ROOM_AFTER") == str(runner.epoch):
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    def after_train(self, runner):
        torch.save(
            dict(runner.classifier.state_dict()), Path(runner.work_dir, f"rank{runner.rank}.pt")
        )
