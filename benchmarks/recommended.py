"""Time the path that the README recommends, with the default model, beside a plain timm script.

Commands run in fresh processes, start-up included. Run it on an otherwise idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import constants
from PIL import Image
from safetensors.torch import save_file

from benchmarks.tables import print_table
from gaeor_mm import apis
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.generated import cultivar_forms, draw_leaf, generate_leaves
from gaeor_mm.scans.preprocess import Preprocess
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.weights.extractors import SIDE

GAEOR = str(Path(sys.executable).with_name("gaeor"))
TIMM = [sys.executable, str(Path(__file__).with_name("plain_timm.py"))]
# These make PyTorch and its libraries run as on a processor that has AVX2 and no bfloat16.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
Row = tuple[str, float, str, float]  # the work and our seconds; the peer and its seconds


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def process(command: Sequence[object], env: Mapping[str, str], repeats: int = 1) -> float:
    def run() -> None:
        done = subprocess.run([*map(str, command)], capture_output=True, env={**os.environ, **env})
        if done.returncode:
            sys.exit(done.stderr.decode(errors="replace"))

    return seconds(run, repeats)


def images_of(data: Path, count: int | None = None) -> list[str]:
    paths = [sample.path for sample in read_catalog(data).samples]
    return [paths[place] for place in np.random.default_rng(0).permutation(len(paths))[:count]]


def first_and_again(data: Path, model: Path, args: argparse.Namespace) -> Iterator[Row]:
    """Each command with an empty cache of its own, and then once more. ``fit`` makes the model."""
    folder, weights = model.parent, ["--weights", args.weights] if args.weights else []
    commands = {
        "fit": [data, *weights, "--out", model],
        "report": [model, data, "--out", folder / "report.html"],
        "verify": [model, data, "--out", folder / "verdicts.csv"],
        "audit": [data, *weights, "--out", folder / "audit"],
    }
    for name, arguments in commands.items():
        command = [GAEOR, name, *arguments, "--device", args.device]
        cache = {"XDG_CACHE_HOME": str(folder / f"{name}-cache")}
        first, again = process(command, cache), process(command, cache)
        if name == "fit":
            plain = process([*TIMM, args.device, *images_of(data)], {})
            yield f"fit, {data.name}", first, "timm's features", plain
        yield f"{name} again, {data.name}", again, "the first time", first


def predictions(model: Path, args: argparse.Namespace) -> Iterator[Row]:
    def side_by_side(name: str, paths: list[str], env: Mapping[str, str], repeats: int = 1) -> Row:
        ours = [GAEOR, "predict", model, *paths, "--device", args.device]
        theirs = [*TIMM, args.device, *paths]
        return (
            f"predict, {name}",
            process(ours, env, repeats),
            "timm",
            process(theirs, env, repeats),
        )

    for data in args.data:
        paths = images_of(data, args.images)
        yield side_by_side(f"{len(paths)} of {data.name}", paths, {})
    in_python = seconds(lambda: list(apis.predict(model, paths, device=args.device)))
    yield "… through apis.predict, after imports", in_python, "", 0
    if args.device == "cpu":
        yield side_by_side(f"{len(paths)} of {data.name}, without bfloat16", paths, AVX2)
    yield side_by_side("one image", paths[:1], {}, repeats=5)


def photos(folder: Path) -> Iterator[Row]:
    """Reading generated 12-megapixel JPEGs for the first time, as ``predict`` does."""
    rng = np.random.default_rng(0)
    leaf = draw_leaf(cultivar_forms(1, rng)[0], rng, 3000)
    four = np.tile(np.asarray(leaf.reduce(2)), (2, 2, 1))
    tiles = {"one leaf": np.asarray(leaf), "four leaves": four}

    def read(path: Path, photo: Image.Image, draft: bool) -> float:
        photo.save(path, quality=92)  # anew, so that nothing is known of it
        steps = Preprocess(SIDE, leaves=True, draft=draft)
        return seconds(lambda: (steps.load(str(path)), fingerprint(str(path))))

    for name, tile in tiles.items():
        photo = Image.fromarray(np.pad(tile, ((0, 0), (500, 500), (0, 0)), "edge"))
        again = partial(read, folder / "photo.jpg", photo)
        ours, full = (statistics.median(again(draft) for _ in range(7)) for draft in (True, False))
        yield f"Reading a 12-megapixel JPEG of {name}", ours, "at full size", full


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", nargs="+", type=Path, help="the first is fitted; default: generated"
    )
    parser.add_argument("--images", type=int, default=200, help="to predict, of each set")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--random-weights", action="store_true", help="download nothing")
    args = parser.parse_args(arguments)

    rows = [["Work", "Seconds", "Beside", "Its seconds", "Speed"]]
    with tempfile.TemporaryDirectory() as scratch:
        folder, args.weights = Path(scratch), None
        os.environ.update(HF_HOME=constants.HF_HOME, XDG_CACHE_HOME=scratch)
        args.data = args.data or [generate_leaves(folder / "generated", args.images // 8 + 2)]
        if args.random_weights:
            args.weights = folder / "random.safetensors"
            save_file(timm.create_model("convnext_tiny").state_dict(), args.weights)
        model = folder / "model.safetensors"
        parts = first_and_again(args.data[0], model, args), predictions(model, args), photos(folder)
        for work, ours, peer, theirs in (row for part in parts for row in part):
            beside = [peer, f"{theirs:.3g}", f"{theirs / ours:.1f}×"] if peer else [""] * 3
            rows.append([work, f"{ours:.3g}", *beside])
            print(*rows[-1], file=sys.stderr, flush=True)
    gpu = args.device == "cuda"
    print(torch.cuda.get_device_name() if gpu else f"{torch.get_num_threads()} threads", end="")
    print(f", torch {torch.__version__}\n")
    print_table(rows)


if __name__ == "__main__":
    main()
