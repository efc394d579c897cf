"""Each picture's features, kept under the hashes of its file and of all that went into them."""

import hashlib
import io
import os
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import nn

import gaeor_mm
from gaeor_mm.utils.cache import keep, trim
from gaeor_mm.utils.files import cache_dir

LIMIT = 10**9  # bytes, which hold about 40,000 leaves
_LIBRARIES = ("torch", "mmpretrain", "numpy", "pillow", "pillow-heif", "imagecodecs", "tifffile")
_HASHED_PACKAGES = ("gaeor_mm", "torch", "mmpretrain", "mmcv", "mmengine")


def can_be_cached(backbone: nn.Module) -> bool:
    """Not if it has code from elsewhere, whose changes would go unnoticed."""
    packages = {type(layer).__module__.partition(".")[0] for layer in backbone.modules()}
    return packages <= set(_HASHED_PACKAGES)


def signature(backbone: nn.Module, settings: object) -> str:
    """A hash of the weights, the settings, this package's code and the libraries' versions."""
    import cv2

    found = hashlib.sha256(repr([settings, cv2.__version__, *map(version, _LIBRARIES)]).encode())
    for source in sorted(Path(gaeor_mm.__file__).parent.rglob("*.py")):
        found.update(source.read_bytes())
    for name, tensor in sorted(backbone.state_dict().items()):
        found.update(name.encode())
        found.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return found.hexdigest()[:32]


def file_key(path: str) -> str | None:
    """A hash of the file's bytes, or ``None`` if it can't be read."""
    found = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(2**20):
                found.update(chunk)
    except OSError:
        return None
    return found.hexdigest()[:32]


class FeatureCache:
    """One extractor's entries. Use it in a ``with`` block, whose end trims the whole cache."""

    def __init__(self, signature: str) -> None:
        self.folder, self.written = cache_dir() / "features" / signature, 0

    def __enter__(self) -> "FeatureCache":
        return self

    def __exit__(self, *_: object) -> None:
        if self.written:
            trim(self.folder.parent, LIMIT)

    def __contains__(self, key: str | None) -> bool:
        return key is not None and os.path.isfile(self.folder / key)

    def get(self, key: str | None) -> np.ndarray | None:
        """``None`` also for an entry that fails its checksum."""
        damage = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)
        with suppress(*damage), zipfile.ZipFile(self.folder / str(key)) as entry:
            features = np.load(io.BytesIO(entry.read("features.npy")))
            os.utime(self.folder / str(key))
            return features
        return None

    def put(self, key: str, features: np.ndarray) -> None:
        if self.written < LIMIT:
            content = io.BytesIO()
            np.savez(content, features=features)
            keep(self.folder / key, content.getbuffer())
            self.written += content.tell()
