"""The way from a file to the pixels that a network sees, without PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from gaeor_mm.errors import InputError
from gaeor_mm.leaves import VERSION
from gaeor_mm.leaves.leaf import Leaf, Sheet, summary
from gaeor_mm.scans.cache import Arrays, remembered
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.images import DRAFT_SIDE, full_size, opened, squash
from gaeor_mm.scans.packing import packed, unpacked
from gaeor_mm.utils.threads import read_each

_ASKED = 32  # images, to decide whether a data set is leaves on a ground


class NoLeafError(InputError):
    """A model of leaves has nothing to look at in an image."""


def leaves_of(sheet: Sheet, path: str) -> list[Leaf]:
    """Return the leaves of the image at ``path``, or raise ``NoLeafError`` with what it holds."""
    if not sheet.leaves:
        others = f" (left out: {summary(sheet.left_out)})" if sheet.left_out else ""
        raise NoLeafError(f"{path}: no leaf was found in it{others}")
    return sheet.leaves


@dataclass(frozen=True)
class Preprocess:
    size: int | None = None  # of the square; None keeps the image as it is
    interpolation: str = "bicubic"
    leaves: bool = False  # Cut out each leaf, rather than squash the image.
    draft: bool = False  # Decode a large JPEG smaller, which is faster and rounds differently.
    crop: int | None = None  # the side of the central square that is kept
    further: tuple[dict[str, Any], ...] = ()  # any other steps, which take MMPretrain to run
    masked: bool = False  # Make each cut-out carry its mask, which ``mask_of`` reads back.

    @classmethod
    def from_pipeline(cls, pipeline: Sequence[dict[str, Any]]) -> "Preprocess":
        load, *rest = pipeline
        size, crop = load.get("size"), None
        kinds = [step["type"] for step in rest]
        if kinds == ["CenterCrop", "PackInputs"] and len(rest[0]) == 2 and size:
            side = rest[0]["crop_size"]
            crop = side if isinstance(side, int) and side <= size else None
        plain = crop or kinds in ([], ["PackInputs"])
        keys = ("interpolation", "leaves", "draft", "masked")
        options = {key: load[key] for key in keys if key in load}
        return cls(size, **options, crop=crop, further=() if plain else tuple(rest))

    def _sheet_of(self, image: Image.Image) -> Sheet:
        if not (self.leaves and self.size):
            whole = Leaf(squash(image, self.size, self.interpolation), (0, 0, *full_size(image)))
            return Sheet([whole], [])
        from gaeor_mm.leaves.cutting import cut_sheet

        return cut_sheet(image, self.size, self.masked)

    def of_image(self, image: Image.Image) -> list[Leaf]:
        """Return a decoded picture's leaves, or all of it, before the crop and further steps."""
        return self._sheet_of(image).leaves

    def _of_file(self, path: str) -> Sheet:
        if self.leaves and self.size:
            from gaeor_mm.scans.sheets import naming, read_sheet

            if self.draft:
                return read_sheet(path, self.size, self.masked)
            with naming(path), opened(path) as image:
                return self._sheet_of(image)
        if not (self.draft and self.size):
            with opened(path) as image:
                return self._sheet_of(image)
        side = max(DRAFT_SIDE, 2 * self.size)
        with opened(path, at_least=side) as image:
            if side == DRAFT_SIDE:
                fingerprint(path, image)  # which most commands go on to ask for
            return self._sheet_of(image)

    def sheet(self, path: str, cache: bool = False) -> Sheet:
        """Return a file's leaves, of which there may be none, and what was left out of it.

        Args:
            path: The image.
            cache: Keep on disk what is slow to make again.
        """
        if not (cache and self.size):
            return self._of_file(path)
        size = self.size

        def work() -> tuple[Arrays, bool]:
            sheet = self._of_file(path)
            # A small image decodes about as fast as its larger, uncompressed copy would be read.
            slow = self.leaves or math.prod(sheet.leaves[0].box[2:]) >= 3 * size**2
            return packed(sheet), slow

        kind = f"{size}-{'leaves' if self.leaves else self.interpolation}-{VERSION}"
        kind += "-draft" if self.draft else ""
        kind += "-masked" if self.masked else ""
        return unpacked(remembered(path, kind, work))

    def load(self, path: str, cache: bool = False) -> list[Leaf]:
        """Return the leaves of ``sheet``, or raise ``NoLeafError`` if there are none."""
        return leaves_of(self.sheet(path, cache), path)

    def cropped(self, view: Leaf) -> Leaf:
        if self.crop is None:
            return view
        start = round((len(view.pixels) - self.crop) / 2)
        kept = slice(start, start + self.crop)
        return view._replace(pixels=view.pixels[kept, kept])


def are_leaves_on_a_ground(paths: Sequence[str]) -> bool:
    """Whether most of these images are, judged by a few that are spread evenly among them."""
    from gaeor_mm.scans.sheets import is_plain

    def answer(path: str) -> bool:
        kept = remembered(path, f"plain-{VERSION}", lambda: ([np.array([is_plain(path)])], True))
        return bool(kept[0][0])

    places = np.unique(np.linspace(0, len(paths) - 1, min(_ASKED, len(paths))).round().astype(int))
    answers = list(read_each(answer, [paths[n] for n in places], "Checking"))
    return answers.count(True) >= max(1, 2 * answers.count(False))
