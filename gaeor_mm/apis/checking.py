"""Checking data."""

from gaeor_mm.data.checks import Findings, check_catalog
from gaeor_mm.data.reader import read_catalog
from gaeor_mm.files import PathLike


def check(data: PathLike) -> Findings:
    """Read a folder or table, decode every image, and return what is there and what is wrong."""
    return check_catalog(read_catalog(data))
