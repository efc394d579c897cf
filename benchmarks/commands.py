"""Time whole commands, start-up included, on few and many generated images and classes.

The model is a tiny Swin, so that the figures show what the commands add around a network and how
that grows. ``benchmarks.speed`` times the networks.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.tables import print_table

GAEOR = str(Path(sys.executable).with_name("gaeor"))
TINY = """
_base_ = ["gaeor_mm::gaeor_swint_custom.py"]
arch = dict(_delete_=True, embed_dims=32, depths=[2, 2], num_heads=[1, 2])
model = dict(backbone=dict(arch=arch, out_indices=[1], init_cfg=None))
dataset = dict(pipeline=[dict(type="LoadScan", size=56), dict(type="PackInputs")])
train_dataloader, test_dataloader = dict(dataset=dataset), dict(dataset=dataset)
train_cfg = dict(max_epochs=1)
"""


def write_data(folder: Path, images: int, classes: int) -> Path:
    """Noisy copies of one pattern for each class, half to train on and half to test."""
    rng = np.random.default_rng(images)
    patterns = rng.integers(256, size=(classes, 4, 4, 3))
    for number in range(images):
        turn, label = divmod(number, classes)
        path = folder / ("train", "test")[turn % 2] / f"class {label}" / f"{turn}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = (patterns[label] + rng.normal(0, 25, (4, 4, 3))).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).resize((96, 96)).save(path)
    return folder


def timed(*arguments: object) -> str:
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([GAEOR, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return f"{time.perf_counter() - began:.2f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def measure(folder: Path, base: Path, images: int, classes: int) -> dict[str, str]:
    data = write_data(folder / "data", images, classes)
    model, onnx, table = folder / "model.safetensors", folder / "model.onnx", folder / "out.csv"
    some = sorted(data.glob("test/*/*.jpg"))[:20]
    return {
        "--help": timed("--help"),
        "check": timed("check", data),
        "fit": timed("fit", data, "--base", base, "--out", model),
        "predict": timed("predict", model, data, "--out", table),
        "report": timed("report", model, data, "--out", folder / "report.html"),
        "explain, 20 images": timed("explain", model, *some, "--out", folder / "figures"),
        "export": timed("export", model, "--out", onnx),
        "predict, ONNX": timed("predict", onnx, data, "--out", table),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the outputs")
    args = parser.parse_args()
    sizes = [(100, 10), (10_000, 10), (11_628, 1938)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        data = write_data(folder / "base-data", 16, 2)
        (folder / "tiny.py").write_text(TINY)
        timed("train", folder / "tiny.py", "--data", data, "--work-dir", folder / "base")
        base = folder / "base" / "model.safetensors"
        columns = [measure(folder / str(size[0]), base, *size) for size in sizes]
    header = ["Command", *(f"{images:,} images, {classes:,} classes" for images, classes in sizes)]
    print_table([header, *([name, *(column[name] for column in columns)] for name in columns[0])])


if __name__ == "__main__":
    main()
