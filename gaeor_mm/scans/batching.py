"""Image files through a network, in batches, while the next ones are decoded."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.leaves.leaf import Leaf, Sheet, summary
from gaeor_mm.leaves.quality import quality_of
from gaeor_mm.scans.preprocess import Preprocess, leaves_of
from gaeor_mm.utils.threads import batches, read_each

BATCH = 8
Reader = Callable[[str], Sheet]  # from a file to what a network sees of it
Network = Callable[[np.ndarray], np.ndarray]  # from (B, H, W, 3) RGB pixels to a row for each


class Seen(NamedTuple):
    """What a network made of one image."""

    rows: np.ndarray  # one for each leaf
    qualities: np.ndarray  # the ``quality_of`` each
    boxes: np.ndarray  # (leaves, 4): where each lies in the image
    left_out: str  # the image's other objects, in a few words
    leaves: Sequence[Leaf] = ()  # none if the rows came from the cache


def as_results(leaf: Leaf) -> dict[str, object]:
    """Return a leaf as MMPretrain's transforms pass it on, in BGR."""
    left, top, right, bottom = leaf.box
    image = np.ascontiguousarray(leaf.pixels[..., ::-1])
    return {"img": image, "img_shape": image.shape[:2], "ori_shape": (bottom - top, right - left)}


def later_steps(preprocess: Preprocess) -> Callable[[Leaf], Leaf]:
    """Return the function that takes a leaf through the steps of a pipeline after its loading."""
    if not preprocess.further:
        return preprocess.cropped
    from mmengine.dataset import Compose
    from mmengine.registry import DefaultScope

    with DefaultScope.overwrite_default_scope("mmpretrain"):
        composed = Compose(preprocess.further)

    def finish(leaf: Leaf) -> Leaf:
        bgr = composed(as_results(leaf))["inputs"]
        return Leaf(bgr.flip(0).permute(1, 2, 0).numpy(), leaf.box)

    return finish


def reader_of(preprocess: Preprocess) -> Reader:
    """Return the function that takes a file through every step of a pipeline."""
    finish = later_steps(preprocess)

    def read(path: str) -> Sheet:
        sheet = preprocess.sheet(path)
        return sheet._replace(leaves=[finish(leaf) for leaf in leaves_of(sheet, path)])

    return read


def _rows(network: Network, sheets: list[Sheet], batch_size: int) -> Iterator[np.ndarray]:
    pixels = (leaf.pixels for sheet in sheets for leaf in sheet.leaves)
    for _, alike in groupby(pixels, np.shape):
        for batch in batches(alike, batch_size):
            yield from network(np.stack(batch))


def through_network(
    read: Reader, network: Network, paths: Sequence[str], batch_size: int, doing: str
) -> Iterator[Seen | InputError]:
    """Yield what a network makes of each file, or why it can make nothing of it.

    Args:
        read: Gives a file's leaves, or raises ``InputError``.
        network: Takes up to ``batch_size`` leaves of one shape.
        paths: The files.
        batch_size: How many leaves go through at once.
        doing: The word on the progress bar.
    """
    for files in batches(zip(read_each(read, paths, doing), paths), batch_size):
        rows = _rows(network, [sheet for sheet, _ in files if isinstance(sheet, Sheet)], batch_size)
        for sheet, path in files:
            if isinstance(sheet, InputError):
                yield sheet
                continue
            own = np.stack(list(islice(rows, len(sheet.leaves))))
            if np.isfinite(own).all():
                qualities = np.array([quality_of(leaf) for leaf in sheet.leaves])
                boxes = np.array([leaf.box for leaf in sheet.leaves])
                yield Seen(own, qualities, boxes, summary(sheet.left_out), sheet.leaves)
            else:
                yield InputError(
                    f"{path}: the network gave numbers that are not finite; its weights may be "
                    "damaged or, on a GPU, overflow in half precision (try --device cpu)"
                )
