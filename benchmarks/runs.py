"""One run of a study: its result if that still holds, and otherwise its training."""

import argparse
import csv
import glob
import json
import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cost import Cost, cost_of
from benchmarks.provenance import changed_modules, data_digest, digest, image_name, without_places
from benchmarks.worker import CODE, FIT
from gaeor_mm import apis
from gaeor_mm.cli.runs import parse_options
from gaeor_mm.engine.checkpoints import POINTER
from gaeor_mm.engine.work_dir import MODEL, OUTCOMES
from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import write_text

ROOT = Path(__file__).parent.parent
LIBRARIES = ("torch", "mmengine", "mmpretrain")
Record = dict[str, Any]  # what a result's file holds


class Run(NamedTuple):
    folder: Path  # where it trained, which another machine doesn't have
    data: Path  # what it was given
    source: Path  # the data set, of which a fold is a part
    outcomes: list[list[str]]  # each test image's name, true class and top class, by name
    cost: Cost | None

    @property
    def hits(self) -> np.ndarray:
        """100 for each image whose top class was right, and 0 for the others."""
        return 100.0 * np.array([said == truth for _, truth, said in self.outcomes])


def run_key(config: str, options: list[str], data: Path, source: Path | None = None) -> str:
    """Return ``SETTINGS-DATA``: the digests of all that the config inherits, and of the images."""
    settings = parse_options(options)
    if config != FIT:
        settings = apis.load_config(config, data.resolve(), settings).to_dict()
    samples = read_catalog(data.resolve()).samples
    return f"{digest(without_places(settings))}-{data_digest(samples, source or data)}"


def _read(path: Path) -> Record:
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise InputError(f"{path}: is damaged; delete it to run again: {error}") from error


def _why_none(result: Path, recipe: str) -> str:
    """Why a recipe has no result, by how the newest of its others on this data differs."""
    name, settings, data, seed = result.name.rsplit("-", 3)
    alike = result.parent.glob(f"{glob.escape(name)}-????????-????????-{seed}")
    others = [other for other in alike if _read(other)["recipe"] == recipe]
    if not others:
        return "there is no result yet"
    _, *earlier, _ = max(others, key=os.path.getmtime).name.rsplit("-", 3)
    parts = zip(("settings", "data"), (settings, data), earlier)
    return f"its {' and '.join(part for part, now, then in parts if now != then)} changed"


def _train(config: str, options: list[str], data: Path, folder: Path, processes: int) -> None:
    """Resume what the folder holds, unless other code trained that."""
    pointer = folder / POINTER
    if pointer.exists() and (not (folder / CODE).exists() or changed_modules(_read(folder / CODE))):
        print("Other code began this run, so it starts anew", file=sys.stderr)
        pointer.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable]
    if processes > 1 and config != FIT:
        command += ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={processes}"]
    command += ["-m", "benchmarks.worker", config, str(data.resolve()), str(folder), *options]
    paths = os.pathsep.join(filter(None, [*sys.path, str(ROOT)]))  # for a config's imports
    finished = subprocess.run(command, stdout=sys.stderr, env={**os.environ, "PYTHONPATH": paths})
    if finished.returncode:
        sys.exit(finished.returncode)


def _record(recipe: str, folder: Path, source: Path, priced: bool) -> Record:
    if not (folder / OUTCOMES).exists():
        raise InputError(f"{source}: has no test images")
    with (folder / OUTCOMES).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    image = next((row["path"] for row in rows if row["label"]), None)
    return {
        "recipe": recipe,
        "libraries": {name: version(name) for name in LIBRARIES},
        "cost": cost_of(folder / MODEL, image) if priced and image else None,
        "outcomes": sorted([image_name(r["path"], source), r["truth"], r["label"]] for r in rows),
        "code": _read(folder / CODE),
    }


def run(
    recipe: str,
    data: Path,
    seed: int,
    args: argparse.Namespace,
    source: Path | None = None,
    needs_model: bool = False,
) -> Run:
    """Return the result of a recipe, and say whether it was reused or why not.

    Args:
        recipe: ``"CONFIG [K=V ...]"``, or ``"fit [K=V ...]"`` with arguments of ``apis.fit``.
        data: The folder or table to train and score on.
        seed: The run's seed. ``fit`` draws nothing, so all seeds share its one run.
        args: The options of ``study.add_run_options``.
        source: The data set of which ``data`` is a fold.
        needs_model: Whether the result counts only if this machine has the run's model too.
    """
    config, *options = shlex.split(recipe)
    source = source or data
    if config == FIT:
        seed = 0
    else:
        options = [*args.cfg_options, *options]
    name = re.sub(r"[^\w.=-]", "_", f"{data.resolve().name}-{Path(config).stem}")
    folder = args.out / f"{name}-{run_key(config, options, data, source)}-seed{seed}"
    result = (args.results or args.out / "results") / f"{folder.name}.json"

    changed = changed_modules(_read(result)["code"]) if result.exists() else []
    change = f"its code changed, in {listing(changed)}"
    if not result.exists():
        reason = _why_none(result, recipe)
    elif changed and not args.reuse_changed:
        reason = change
    elif needs_model and not (folder / MODEL).exists():
        reason = "its model is not on this machine"
    else:
        reason = None

    title = f"{recipe} on {data.resolve().name}, seed {seed}"
    if reason:
        print(f"Training {title}, in {folder}: {reason}", file=sys.stderr, flush=True)
        seeding = [] if config == FIT else [f"randomness.seed={seed}"]
        _train(config, [*seeding, *options], data, folder, args.processes)
        record = _record(recipe, folder, source, priced=config != FIT)
        write_text(result, json.dumps(record, ensure_ascii=False) + "\n")
        for checkpoint in [folder / POINTER, *folder.glob("*.pth")]:
            checkpoint.unlink(missing_ok=True)
    else:
        record = _read(result)
        then = [f"{n} {v}" for n, v in record["libraries"].items() if v != version(n)]
        notes = [f", which ran under {listing(then)}"] if then else []
        notes += [f", although {change}"] if changed else []
        print(f"Reusing {title}, from {result}{''.join(notes)}", file=sys.stderr)
    return Run(folder, data, source, record["outcomes"], record["cost"] and Cost(*record["cost"]))
