"""Copy a UFG set's lists, and put generated noise under their names, to try a run at full size."""

import argparse
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from gaeor_mm.scans.reader import read_catalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("anno", type=Path, help="the folder with train.txt and test.txt")
    parser.add_argument("out", type=Path, help="a new folder")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists, and stand-ins must not mix with real scans")
    shutil.copytree(args.anno, args.out / "anno")
    rng = np.random.default_rng(0)
    for path in (Path(sample.path) for sample in read_catalog(args.out).samples):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(path)


if __name__ == "__main__":
    main()
