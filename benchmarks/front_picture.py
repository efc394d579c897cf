"""Draws the README's picture: generated leaves, as ``fit`` and ``predict`` find and name them."""

import argparse
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from gaeor_mm import apis
from gaeor_mm.scans.generated import generate_leaves

SIDE, CULTIVARS = 360, 12
TURNS = {2: 15, 5: -30, 6: 170, 9: 40, 11: -10}  # the cultivars shown, and how each leaf lies
PAPER, MARK = (246, 246, 242), "#b0135f"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images/named.png"))
    out = parser.parse_args().out

    sheet = Image.new("RGB", (len(TURNS) * SIDE, SIDE + 60), PAPER)
    with tempfile.TemporaryDirectory() as scratch:
        folder = generate_leaves(Path(scratch, "scans"), CULTIVARS, train=3, test=1, size=SIDE)
        model = apis.fit(folder / "train", Path(scratch, "model.safetensors"))["model"]
        for place, (cultivar, degrees) in enumerate(TURNS.items()):
            leaf = Image.open(folder / f"test/cultivar_{cultivar:02}/4.png")
            turned = leaf.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=PAPER)
            sheet.paste(turned, (place * SIDE, 10))
        sheet.save(folder / "sheet.png")
        found = list(apis.predict(model, folder / "sheet.png", by="leaf"))

    figure = Figure(figsize=(10, 10 * sheet.height / sheet.width))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(sheet)
    axes.axis("off")
    for item in found:
        assert item.box is not None
        left, top, right, bottom = item.box
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=MARK))
        name = f"{item.labels[0].replace('_', ' ')}, {item.probabilities[0]:.0%}"
        axes.text((left + right) / 2, SIDE + 30, name, color=MARK, size=13, ha="center")
        print(name)
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    main()
