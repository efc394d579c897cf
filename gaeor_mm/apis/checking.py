"""Checking data."""

from typing_extensions import Unpack

from gaeor_mm.scans.catalog import Choices
from gaeor_mm.scans.checks import Findings, check_catalog
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import PathLike


def check(data: PathLike, **choices: Unpack[Choices]) -> Findings:
    """Read a folder or table, decode every image, and return what is there and what is wrong."""
    return check_catalog(read_catalog(data, choices))
