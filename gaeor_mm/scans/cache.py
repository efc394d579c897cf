"""Large scans, decoded and resized once for all epochs, workers, ranks and runs."""

import hashlib
import os
import shutil
import struct
from contextlib import suppress

import numpy as np

from gaeor_mm.errors import InputError
from gaeor_mm.scans.images import DIGEST_BYTES, Scan, read_scan
from gaeor_mm.utils.files import PathLike, cache_dir, whole_file

# The source's size, times and inode; the scan's digest, height and width. Pixels follow.
_HEADER = struct.Struct(f"<3qQ{DIGEST_BYTES}s2I")
_FOLDER = "scans-1"  # Count up whenever read_scan's pixels change.
_KEEP_FREE = 2 * 2**30  # bytes; below this the cache stops growing


def cached_scan(path: PathLike, size: int | None, interpolation: str = "bicubic") -> Scan:
    """``read_scan`` through the cache. Where that can't be written, scans are decoded each time."""
    if size is None or not os.path.isfile(path):
        return read_scan(path, size, interpolation)
    status = os.stat(path)
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    key = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]
    entry = cache_dir() / _FOLDER / f"{size}-{interpolation}" / key[:2] / key[2:]

    with suppress(OSError):
        stored = np.fromfile(entry, np.uint8)
        if len(stored) == _HEADER.size + size * size * 3:
            *stored_stamp, digest, height, width = _HEADER.unpack_from(stored.data)
            if tuple(stored_stamp) == stamp:
                return Scan(stored[_HEADER.size :].reshape(size, size, 3), digest, (height, width))

    scan = read_scan(path, size, interpolation)
    # A small image decodes about as fast as its larger, uncompressed copy would be read.
    if scan.shape[0] * scan.shape[1] >= 3 * size * size:
        with suppress(OSError, InputError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(entry.parent).free > _KEEP_FREE:
                with whole_file(entry) as scratch:
                    header = _HEADER.pack(*stamp, scan.digest, *scan.shape)
                    scratch.write_bytes(header + scan.pixels.tobytes())
    return scan
