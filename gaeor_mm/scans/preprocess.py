"""The way from a file to the pixels that a network sees, without PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from gaeor_mm.errors import InputError
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.scans.cache import Arrays, remembered
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.images import DRAFT_SIDE, full_size, opened, squash
from gaeor_mm.utils.threads import in_threads

_ASKED = 32  # images, to decide whether a data set is leaves on a ground


class NoLeafError(InputError):
    """A model of leaves has nothing to look at in an image."""


@dataclass(frozen=True)
class Preprocess:
    size: int | None = None  # of the square; None keeps the image as it is
    interpolation: str = "bicubic"
    leaves: bool = False  # Cut out each leaf, rather than squash the image.
    draft: bool = False  # Decode a large JPEG smaller, which is faster and rounds differently.
    crop: int | None = None  # the side of the central square that is kept
    further: tuple[dict[str, Any], ...] = ()  # any other steps, which take MMPretrain to run

    @classmethod
    def from_pipeline(cls, pipeline: Sequence[dict[str, Any]]) -> "Preprocess":
        load, *rest = pipeline
        size, crop = load.get("size"), None
        kinds = [step["type"] for step in rest]
        if kinds == ["CenterCrop", "PackInputs"] and len(rest[0]) == 2 and size:
            side = rest[0]["crop_size"]
            crop = side if isinstance(side, int) and side <= size else None
        plain = crop or kinds in ([], ["PackInputs"])
        options = {key: load[key] for key in ("interpolation", "leaves", "draft") if key in load}
        return cls(size, **options, crop=crop, further=() if plain else tuple(rest))

    def of_image(self, image: Image.Image) -> list[Leaf]:
        """Before the crop and any further steps."""
        if not (self.leaves and self.size):
            return [Leaf(squash(image, self.size, self.interpolation), (0, 0, *full_size(image)))]
        from gaeor_mm.leaves.cutting import cut_leaves

        return cut_leaves(image, self.size)

    def _of_file(self, path: str) -> list[Leaf]:
        if not (self.draft and self.size):
            with opened(path) as image:
                return self.of_image(image)
        if self.leaves:
            from gaeor_mm.leaves.cutting import cut_from_draft

            return cut_from_draft(path, self.size)
        side = max(DRAFT_SIDE, 2 * self.size)
        with opened(path, at_least=side) as image:
            if side == DRAFT_SIDE:
                fingerprint(path, image)  # which most commands go on to ask for
            return self.of_image(image)

    def load(self, path: str, cache: bool = False) -> list[Leaf]:
        """``of_image`` for a file. With ``cache``, what is slow to make again is kept on disk."""

        def work() -> tuple[Arrays, bool]:
            views = self._of_file(path)
            # A small image decodes about as fast as its larger, uncompressed copy would be read.
            slow = self.leaves or math.prod(views[0].box[2:]) >= 3 * (self.size or 0) ** 2
            return [array for view in views for array in (view.pixels, np.array(view.box))], slow

        kind = f"{self.size}-{'leaves' if self.leaves else self.interpolation}"
        kind += "-draft" if self.draft else ""
        arrays = remembered(path, kind, work) if cache and self.size else work()[0]
        if not arrays:
            raise NoLeafError(f"{path}: no leaf was found in it")
        return [Leaf(pixels, tuple(box.tolist())) for pixels, box in zip(arrays[::2], arrays[1::2])]

    def cropped(self, view: Leaf) -> Leaf:
        if self.crop is None:
            return view
        start = round((len(view.pixels) - self.crop) / 2)
        kept = slice(start, start + self.crop)
        return view._replace(pixels=view.pixels[kept, kept])


def are_leaves_on_a_ground(paths: Sequence[str]) -> bool:
    """Whether most of these images are, judged by a few that are spread evenly among them."""
    from gaeor_mm.leaves.cutting import working_copy
    from gaeor_mm.leaves.finding import find_leaves

    def is_plain(path: str) -> bool:
        with opened(path, at_least=DRAFT_SIDE) as image:
            return find_leaves(working_copy(image)).plain

    places = np.unique(np.linspace(0, len(paths) - 1, _ASKED).round().astype(int))
    return bool(np.mean(list(in_threads(is_plain, [paths[n] for n in places]))) >= 2 / 3)
