"""Receipts for what we wrote, which tell an unchanged output from one that a user has edited.

A receipt is the hash of a file's content. A plain table has no place for one, so it is kept in two
places outside the content. The user's state folder knows a file wherever it was moved. The file's
extended attribute knows it in a container, or under another account. A file with neither counts as
edited, so a lost receipt never loses a file.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

# The outputs that other programs edit. A model file has a rule of its own.
EDITABLE = (".csv", ".tsv", ".xlsx", ".html", ".htm", ".png", ".json", ".yaml", ".yml", ".onnx")
_ATTRIBUTE = "user.gaeor_mm.receipt"


def content_hash(path: str | Path) -> str:
    """Return a hash of a file's bytes, in hexadecimal."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _receipt(path: Path) -> bytes:
    return content_hash(path)[:32].encode()


def _book(receipt: bytes) -> Path:
    """Return the one of 256 lists that this receipt belongs in, so that each stays short."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "gaeor_mm" / "receipts" / receipt[:2].decode()


def _is_booked(receipt: bytes) -> bool:
    try:
        return receipt in _book(receipt).read_bytes()
    except OSError:
        return False


def keep_receipt(path: Path) -> None:
    """Note that we wrote what this file now holds."""
    receipt = _receipt(path)
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, receipt)
    if not _is_booked(receipt):
        with suppress(OSError):
            _book(receipt).parent.mkdir(parents=True, exist_ok=True)
            with _book(receipt).open("ab") as book:
                book.write(receipt + b"\n")


def is_unchanged(path: Path) -> bool:
    """Return whether a file holds, byte for byte, something that we wrote."""
    receipt = _receipt(path)
    if sys.platform == "linux":
        with suppress(OSError):
            if os.getxattr(path, _ATTRIBUTE) == receipt:
                return True
    return _is_booked(receipt)


def is_edited(path: Path) -> bool:
    """Return whether replacing this table, page or picture could lose somebody's work."""
    if path.suffix.lower() not in EDITABLE or not path.is_file():
        return False
    return path.stat().st_size > 0 and not is_unchanged(path)
