"""Lists and tables as text."""

from pathlib import Path

from gaeor_mm.errors import InputError


def read_text(path: Path, notes: list[str]) -> str:
    """UTF-8, or what Excel and Notepad also save. Another encoding is named in the ``notes``."""
    from bs4.dammit import UnicodeDammit

    try:
        decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if decoded.original_encoding not in (None, "utf-8"):
        notes.append(f"read {path.name} as {decoded.original_encoding}, since it is not UTF-8")
    return decoded.unicode_markup or ""


def read_lines(path: Path, notes: list[str]) -> list[tuple[int, str]]:
    """The lines that hold anything, stripped, with their numbers."""
    lines = enumerate(read_text(path, notes).splitlines(), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]
