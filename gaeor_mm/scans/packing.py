"""A sheet as plain arrays, which the cache can keep."""

import json
from collections.abc import Sequence

import numpy as np

from gaeor_mm.leaves.leaf import Leaf, LeftOut, Sheet


def packed(sheet: Sheet) -> list[np.ndarray]:
    """Return a list of the facts as JSON, each leaf's pixels, and then each one's mask as bits."""
    facts = {
        "leaves": [(leaf.box, leaf.axis, leaf.step, leaf.traits) for leaf in sheet.leaves],
        "left_out": sheet.left_out,
    }
    text = json.dumps(facts, default=np.ndarray.tolist).encode()
    masks = [np.packbits(leaf.mask, axis=1) for leaf in sheet.leaves if leaf.mask is not None]
    return [np.frombuffer(text, np.uint8), *(leaf.pixels for leaf in sheet.leaves), *masks]


def unpacked(arrays: Sequence[np.ndarray]) -> Sheet:
    """Return the sheet that ``packed`` was given."""
    facts = json.loads(arrays[0].tobytes())
    masks = arrays[1 + len(facts["leaves"]) :]
    leaves = []
    for number, (box, axis, step, traits) in enumerate(facts["leaves"]):
        leaf = Leaf(arrays[1 + number], tuple(box))
        if masks:
            mask = np.unpackbits(masks[number], axis=1, count=leaf.pixels.shape[1]).view(bool)
            traits = np.array(traits, np.float32)
            leaf = leaf._replace(mask=mask, axis=tuple(axis), step=step, traits=traits)
        leaves.append(leaf)
    left_out = [LeftOut(tuple(box), np.array(line), why) for box, line, why in facts["left_out"]]
    return Sheet(leaves, left_out)
