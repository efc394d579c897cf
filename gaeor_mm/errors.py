"""The one error for what a user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, folder or option is at fault. The message names it and the cause."""


class DownloadError(InputError):
    """Pretrained weights could not be fetched."""


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items on one line, and how many more there are."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
