"""Telling a copy from other leaves in a like frame, where only the frame's print was stored."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.scans.fingerprints import EXTENT, WHOLE, distances, tolerance

_SAME = 0.75  # Leaves with this cosine are one.
_CLOSE = 0.2  # of the tolerance: a print this close needs only to be of the most similar leaves
_LARGE = 0.3  # Likewise for leaves of this ``EXTENT``, which the whole's print shows well.


def confirmed(gallery: Gallery, places: list[int], own: np.ndarray, vectors: Tensor) -> list[int]:
    """Return those of a gallery's pictures, all like an image as wholes, that are its copies.

    Leaves are compared by the last stage's features, which resizing changes least, and before
    whitening, which would hide what sets a learned leaf apart from its class.

    Args:
        gallery: The learned leaves.
        places: The candidates among its pictures.
        own: The image's fingerprint, with the print of its leaves.
        vectors: Its leaves.
    """
    last = slice(-sum(gallery.widths[-3:]), None)
    learned = gallery.vectors[:, last].float()
    spread, centre = torch.std_mean(learned, dim=0)
    ours, theirs = (
        F.normalize((x - centre) / (spread + 1e-4)) for x in (vectors[:, last], learned)
    )
    cosines = ours @ theirs.T
    best = float(cosines.amax(dim=1).median())
    gaps = distances(own, gallery.fingerprints[places], WHOLE).min(axis=1) / tolerance(own)
    copies = []
    for place, gap in zip(places, gaps):
        if gallery.leaf_counts[place]:
            cosine = float(cosines[:, gallery.images == place].amax(dim=1).median())
            if cosine > best - 0.05 and (cosine > _SAME or gap < _CLOSE or own[EXTENT] > _LARGE):
                copies.append(place)
    return copies
