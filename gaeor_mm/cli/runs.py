"""``gaeor train`` and ``gaeor test``, with the flags of MMPretrain's own tools."""

import argparse
import gc
import os
from typing import Any

from gaeor_mm import apis
from gaeor_mm.cli.printing import print_score
from gaeor_mm.errors import InputError


def parse_options(pairs: list[str]) -> dict[str, Any]:
    """``KEY=VALUE`` pairs, read as MMEngine's ``--cfg-options`` reads them."""
    from mmengine import DictAction

    if lacking := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--cfg-options takes KEY=VALUE, not {lacking[0]!r}")
    parsed = argparse.Namespace()
    DictAction([], "options")(argparse.ArgumentParser(), parsed, pairs)
    return parsed.options


def _options(args: argparse.Namespace, loaders: list[str]) -> dict[str, Any]:
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    options: dict[str, Any] = {"launcher": args.launcher}
    if args.device:
        options["device"] = args.device
    for flag in ("pin_memory", "persistent_workers"):
        if getattr(args, f"no_{flag}", False):
            options |= {f"{loader}.{flag}": False for loader in loaders}
    return options


def _finish(result: dict[str, Any]) -> None:
    from torch import distributed

    if not distributed.is_initialized() or distributed.get_rank() == 0:
        if "top1" in result:
            print_score(result)
        if "model" in result:
            print(f"The model is in {result['model']}")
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
    options |= parse_options(args.cfg_options)
    resume = args.resume == "auto" or args.resume
    _finish(apis.train(cfg, args.data, args.work_dir, resume, options))


def test(args: argparse.Namespace) -> None:
    from mmengine import dist, dump

    from gaeor_mm.engine.settling import metrics_of

    if args.out_item and not args.out:
        raise InputError("--out-item needs --out")
    options = _options(args, ["test_dataloader"]) | parse_options(args.cfg_options)
    cfg = apis.load_config(args.config, options=options)
    endings = (".json", ".yaml", ".yml", ".pkl") if args.out_item == "metrics" else (".pkl",)
    if args.out and not args.out.endswith(endings):
        raise InputError(f"{args.out}: the name must end in {' or '.join(endings)}")
    if args.out and args.out_item != "metrics":
        predictions = {"type": "DumpResults", "out_file_path": args.out, "collect_device": "gpu"}
        options["test_evaluator"] = [*metrics_of(cfg.test_evaluator), predictions]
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
        dump(result, args.out)
    _finish(result)


def _add(commands: Any, run: Any, summary: str) -> argparse.ArgumentParser:
    command = commands.add_parser(run.__name__, help=summary, description=summary)
    command.set_defaults(run=run)
    add = command.add_argument
    add("config", metavar="CONFIG", help="a config file, or a shipped config's name")
    add("--data", metavar="DIR", help="a folder or table for every loader; it gives the classes")
    add("--work-dir", metavar="DIR", help="for logs and results (default: under work_dirs/)")
    add("--cfg-options", nargs="+", action="extend", default=[], metavar="K=V", help="overrides")
    add("--device", help="cpu, cuda or mps (default: a GPU if there is one)")
    add("--no-pin-memory", action="store_true", help="don't pin the loaders' memory")
    add("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    add("--local-rank", "--local_rank", type=int, default=0, help=argparse.SUPPRESS)
    return command


def add_commands(commands: Any) -> None:
    add = _add(commands, train, "train from a config").add_argument
    add("--resume", nargs="?", const="auto", metavar="CKPT", help="from CKPT, or else the latest")
    add(
        "--amp",
        action="store_true",
        help="mixed precision on a CPU too; on a GPU it is the default",
    )
    add("--no-validate", action="store_true", help="don't score the val split during training")
    add("--auto-scale-lr", action="store_true", help="scale the learning rate with the total batch")
    add("--no-persistent-workers", action="store_true", help="restart the workers every epoch")
    add = _add(commands, test, "score a model on a config's test split").add_argument
    add("checkpoint", metavar="CHECKPOINT", help="model.safetensors, or a checkpoint")
    add("--out", metavar="FILE", help="also save the predictions (.pkl) or the metrics")
    add("--out-item", choices=["pred", "metrics"], help="which of them (default: pred)")
    add("--tta", action="store_true", help="average over each image and its mirror image")
    add("--amp", action="store_true", help="mixed precision")
    add("--show-dir", metavar="DIR", help="draw each image with its prediction, into DIR")
    add("--show", action="store_true", help="show those pictures in a window")
    add("--interval", type=int, default=1, metavar="N", help="draw every Nth image")
    add("--wait-time", type=float, default=2, metavar="SECONDS", help="for each window")
