"""``gaeor train`` and ``test``, with the flags of MMPretrain's own tools, and ``compare``."""

from __future__ import annotations

import argparse
import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gaeor_mm import apis
from gaeor_mm.cli.arguments import CHOICES, add_command, choices
from gaeor_mm.cli.printing import print_notes, print_result
from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import whole_file
from gaeor_mm.utils.outputs import holding, require_output

if TYPE_CHECKING:
    from gaeor_mm.cli.arguments import Commands
    from gaeor_mm.evaluation.summary import Result


def parse_options(pairs: list[str]) -> dict[str, object]:
    """``KEY=VALUE`` pairs, read as MMEngine's ``--cfg-options`` reads them."""
    from mmengine import DictAction

    if lacking := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--cfg-options takes KEY=VALUE, not {lacking[0]!r}")
    parsed = argparse.Namespace()
    DictAction([], "options")(argparse.ArgumentParser(), parsed, pairs)
    return parsed.options


def _options(args: argparse.Namespace, loaders: list[str]) -> dict[str, object]:
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    options: dict[str, object] = {"launcher": args.launcher}
    if args.device:
        options["device"] = args.device
    if choices(args):
        options["data_choices"] = choices(args)
    for flag in ("pin_memory", "persistent_workers"):
        if getattr(args, f"no_{flag}", False):
            options |= {f"{loader}.{flag}": False for loader in loaders}
    return options


def _finish(result: Result) -> None:
    from torch import distributed

    if not distributed.is_initialized() or distributed.get_rank() == 0:
        print_result(result)
    if distributed.is_initialized():
        # The finished run's DDP wrapper would keep the group's threads alive into the interpreter's
        # exit, where one that is still at work aborts the process.
        gc.collect()
        distributed.barrier()
        distributed.destroy_process_group()


def train(args: argparse.Namespace) -> None:
    cfg = apis.load_config(args.config)
    if args.no_validate:
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
    options = _options(args, [key for key in cfg if key.endswith("_dataloader") and cfg[key]])
    if args.amp:
        options["optim_wrapper.type"] = "AmpOptimWrapper"
    if args.auto_scale_lr:
        options["auto_scale_lr.enable"] = True
    if args.whole_image is not None:
        options["find_leaves"] = not args.whole_image
    options |= parse_options(args.cfg_options)
    resume = args.resume == "auto" or args.resume
    _finish(apis.train(cfg, args.data, args.work_dir, resume, options))


def test(args: argparse.Namespace) -> None:
    from mmengine import dist, dump

    options = _options(args, ["test_dataloader"]) | parse_options(args.cfg_options)
    if args.out and args.out_item == "metrics":
        require_output(args.out, (".json", ".yaml", ".yml", ".pkl"), holding("skipped_steps"))
    elif args.out:
        from gaeor_mm.engine.settling import metrics_of

        require_output(args.out, (".pkl", ".pickle"), holding("pred_score"))
        metrics = metrics_of(apis.load_config(args.config, options=options).test_evaluator)
        predictions = {"type": "DumpResults", "out_file_path": args.out, "collect_device": "gpu"}
        options["test_evaluator"] = [*metrics, predictions]
    elif args.out_item:
        raise InputError("--out-item needs --out")
    if args.amp:
        options["test_cfg.fp16"] = True
    if args.tta:
        options["tta"] = True
    if args.show or args.show_dir:
        drawing = {"enable": True, "show": args.show, "out_dir": args.show_dir}
        drawing |= {"interval": args.interval, "wait_time": args.wait_time}
        options["default_hooks.visualization"] = {"type": "PredictionPictureHook", **drawing}
    result = apis.test(args.config, args.checkpoint, args.data, args.work_dir, options)
    if args.out_item == "metrics" and dist.is_main_process():
        with whole_file(args.out) as scratch:
            dump(result, scratch, Path(args.out).suffix[1:].lower())
    _finish(result)


def compare(args: argparse.Namespace) -> None:
    print_notes(apis.compare(args.models, args.paths, args.out, args.device))
    print(f"The figure is in {args.out}")


def _add(
    commands: Commands, run: Callable[[argparse.Namespace], None], summary: str, *shared: str
) -> Callable[..., object]:
    own = add_command(commands, run, summary, "--device", *CHOICES, *shared)
    own("config", metavar="CONFIG", help="a config file, or a shipped config's name")
    own("--data", metavar="DIR", help="a folder or table for every loader; it gives the classes")
    own("--work-dir", metavar="DIR", help="for logs and results (default: under work_dirs/)")
    own("--cfg-options", nargs="+", action="extend", default=[], metavar="K=V", help="overrides")
    own("--no-pin-memory", action="store_true", help="don't pin the loaders' memory")
    own("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    own("--local-rank", "--local_rank", type=int, default=0, help=argparse.SUPPRESS)
    return own


def add_commands(commands: Commands) -> None:
    own = _add(commands, train, "train from a config", "--whole-image")
    own("--resume", nargs="?", const="auto", metavar="CKPT", help="from CKPT, or else the latest")
    own("--amp", action="store_true", help="mixed precision, which is the default where it gains")
    own("--no-validate", action="store_true", help="don't score the val split during training")
    own("--auto-scale-lr", action="store_true", help="scale the learning rate with the total batch")
    own("--no-persistent-workers", action="store_true", help="restart the workers every epoch")

    own = _add(commands, test, "score a model on a config's test split")
    own("checkpoint", metavar="CHECKPOINT", help="model.safetensors, or a checkpoint")
    own("--out", metavar="FILE", help="also save the predictions (.pkl) or the metrics")
    own("--out-item", choices=["pred", "metrics"], help="which of them (default: pred)")
    own("--tta", action="store_true", help="average over each image and its mirror image")
    own("--amp", action="store_true", help="mixed precision")
    own("--show-dir", metavar="DIR", help="draw each image with its prediction, into DIR")
    own("--show", action="store_true", help="show those pictures in a window")
    own("--interval", type=int, default=1, metavar="N", help="draw every Nth image")
    own("--wait-time", type=float, default=2, metavar="SECONDS", help="for each window")

    own = add_command(commands, compare, "draw models side by side", "paths", "--device")
    own("--models", nargs="+", required=True, metavar="MODEL", help="model files or checkpoints")
    own("--out", required=True, metavar="FILE.png")
