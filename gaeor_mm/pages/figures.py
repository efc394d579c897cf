"""The papers' figures of what a model saw: GAEor's Figures 5 and 6, and TransFG's Figure 5."""

import textwrap
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gaeor_mm.inference.evidence import Evidence
from gaeor_mm.utils.files import whole_file

SOFTWARE = "gaeor explain"
COMPARING = "gaeor compare"
_MARK = "#ff2d95"  # a colour that no leaf has


def _heat(
    axes: Axes, seen: Evidence, values: np.ndarray | None, label: str, **options: Any
) -> None:
    assert values is not None
    height, width = seen.pixels.shape[:2]
    options = {
        "extent": (0, width, height, 0),
        "cmap": "magma",
        "interpolation": "bilinear",
    } | options
    _picture(axes, np.repeat(seen.pixels.mean(axis=2, keepdims=True), 3, axis=2).astype(np.uint8))
    heat = axes.imshow(values, alpha=0.65, **options)
    axes.set(xlim=(0, width), ylim=(height, 0))
    bar = axes.figure.colorbar(heat, cax=axes.inset_axes((0, -0.07, 1, 0.04)), location="bottom")
    bar.ax.tick_params(labelsize=8)
    bar.ax.locator_params(nbins=4)
    axes.set_title(label)


def _picture(axes: Axes, pixels: np.ndarray) -> None:
    axes.imshow(pixels, extent=(0, pixels.shape[1], pixels.shape[0], 0))


def _input(axes: Axes, seen: Evidence) -> None:
    _picture(axes, seen.pixels)
    axes.set_title("What the model sees")


def _feedback(axes: Axes, seen: Evidence) -> None:
    _heat(axes, seen, seen.feedback, "Feedback map", vmin=0)


def _warped(axes: Axes, seen: Evidence) -> None:
    assert seen.grid is not None and seen.warped is not None
    _picture(axes, seen.warped)
    # An even grid on the source, where the warp has put it: larger cells are magnified.
    for coordinate in seen.grid.transpose(2, 0, 1):
        levels = np.linspace(-1, 1, 11)[1:-1]
        axes.contour(coordinate, levels, colors=_MARK, linewidths=0.6, linestyles="solid")
    axes.set_title(f"Warped, by {seen.moved:.1f} px on average")


def _pattern(axes: Axes, seen: Evidence) -> None:
    assert seen.selected is not None and seen.anchor is not None
    pixels = seen.pixels if seen.warped is None else seen.warped
    _picture(axes, pixels)
    height, width = np.divide(pixels.shape[:2], seen.selected.shape)
    for row, column in np.argwhere(seen.selected):
        corner = (column * width, row * height)
        axes.add_patch(Rectangle(corner, width, height, facecolor=_MARK + "30", edgecolor=_MARK))
    x, y = (np.array(seen.anchor) + 0.5) * (width, height)
    axes.plot(x, y, "*", markersize=18, color="yellow", markeredgecolor="black")
    axes.set_title("Anchor and selected cells")


def _cam(axes: Axes, seen: Evidence) -> None:
    _heat(axes, seen, seen.cam, "Class activation map")


def _parts(axes: Axes, seen: Evidence) -> None:
    _picture(axes, seen.pixels)
    for rank, (x, y, side) in enumerate(seen.parts or [], start=1):
        corner = (x - side / 2, y - side / 2)
        axes.add_patch(Rectangle(corner, side, side, fill=False, edgecolor=_MARK, linewidth=2))
        axes.text(x, y, str(rank), color=_MARK, ha="center", va="center", weight="bold")
    axes.set_title("Top parts")


def _attention(axes: Axes, seen: Evidence) -> None:
    assert seen.attention is not None and seen.attention_extent is not None
    first, last = seen.attention_extent
    relative = seen.attention / seen.attention.mean()
    _heat(axes, seen, relative, "Attention (1 is the mean)", extent=(first, last, last, first))


def _occlusion(axes: Axes, seen: Evidence) -> None:
    assert seen.occlusion is not None
    limit = np.abs(seen.occlusion).max()
    options = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "interpolation": "nearest"}
    _heat(axes, seen, seen.occlusion, "Score lost when covered", **options)


# Each panel, under the field of Evidence that it needs.
PANELS: dict[str, Callable[[Axes, Evidence], None]] = {
    "pixels": _input,
    "feedback": _feedback,
    "warped": _warped,
    "selected": _pattern,
    "cam": _cam,
    "parts": _parts,
    "attention": _attention,
    "occlusion": _occlusion,
}
# The panels that a comparison has a row of.
_COMPARED = {
    "warped": "warped image",
    "cam": "class activation map",
    "attention": "attention",
    "occlusion": "score lost when covered",
}


def draw_evidence(rows: Sequence[Evidence], title: str, out: Path) -> None:
    """Draw a row of panels for each leaf."""
    panels = [draw for field, draw in PANELS.items() if getattr(rows[0], field) is not None]
    size = 3 * len(panels), 0.4 + 3.5 * len(rows)
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    for row, seen in zip(figure.subplots(len(rows), len(panels), squeeze=False), rows):
        for axes, draw in zip(row, panels):
            draw(axes, seen)
            axes.set(xticks=[], yticks=[])
    title = _drawable(title)
    figure.suptitle(textwrap.fill(title, 28 * len(panels)), parse_math=False, weight="bold")
    _save(figure, out, {"Title": title, "Software": SOFTWARE})


def draw_comparison(
    images: Sequence[str], models: Sequence[tuple[str, list[tuple[Evidence, str]]]], out: Path
) -> None:
    """Draw a column for each image: its input, and under that each model's warp and heat map.

    Args:
        images: The columns' headings.
        models: Each model's name, with its evidence and its answer for each image.
        out: A PNG file.
    """
    inputs = [(seen, name) for (seen, _), name in zip(models[0][1], images)]
    rows = [("Input", PANELS["pixels"], inputs)]
    for name, cells in models:
        for field, kind in _COMPARED.items():
            if getattr(cells[0][0], field) is not None:
                rows.append((f"{name}\n{kind}", PANELS[field], cells))
    size = 0.6 + 2.4 * len(images), 2.9 * len(rows)
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    grid = figure.subplots(len(rows), len(images), squeeze=False)
    for row, (label, draw, cells) in zip(grid, rows):
        for axes, (seen, answer) in zip(row, cells):
            draw(axes, seen)
            caption = f"moved by {seen.moved:.1f} px" if draw is _warped else answer
            axes.set_title(textwrap.fill(_drawable(caption), 30), fontsize=9, parse_math=False)
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(_drawable(label), fontsize=9, parse_math=False)
    _save(figure, out, {"Software": COMPARING})


def _drawable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _save(figure: Figure, out: Path, metadata: dict[str, str]) -> None:
    with whole_file(out) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(scratch, format="png", metadata=metadata)
