"""The arguments that several commands take."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from gaeor_mm.scans.catalog import Choices

    Commands = argparse._SubParsersAction[argparse.ArgumentParser]

CHOICES = ("--label-column", "--group-column", "--class-level")
_SHARED: dict[str, dict[str, Any]] = {
    "data": {"metavar": "DATA", "help": "class folders, a UFG folder, or a table"},
    "model": {"metavar": "MODEL", "help": "a model file"},
    "paths": {"metavar": "PATH", "nargs": "+", "help": "images, folders of them, and tables"},
    "--device": {"help": "such as cpu or cuda (default: a GPU if there is one)"},
    "--strict": {
        "action": argparse.BooleanOptionalAction,
        "default": True,
        "help": "stop at the problems that `gaeor check` finds",
    },
    "--whole-image": {
        "action": argparse.BooleanOptionalAction,
        "help": "read each image whole; --no-whole-image cuts out leaves (default: by the data)",
    },
    "--label-column": {"metavar": "NAME", "help": "the table's column of class names"},
    "--group-column": {"metavar": "NAME", "help": "its column of plants or plots, or `none`"},
    "--class-level": {"metavar": "N", "type": int, "help": "which of nested folders is the class"},
    "--backbone": {
        "choices": ["convnext+dinov2", "convnext", "dinov2", "swint"],
        "help": "default: that of --weights, or else by the images",
    },
    "--weights": {
        "action": "append",
        "metavar": "FILE",
        "help": "in place of a download; one a network",
    },
}


def add_command(
    commands: Commands, run: Callable[[argparse.Namespace], int | None], summary: str, *shared: str
) -> Callable[..., object]:
    """Returns the function that adds the command's own arguments."""
    parser = commands.add_parser(run.__name__, help=summary, description=summary)
    parser.set_defaults(run=run)
    for name in shared:
        parser.add_argument(name, **_SHARED[name])
    return parser.add_argument


def choices(args: argparse.Namespace) -> Choices:
    given = {name: getattr(args, name, None) for name in (c[2:].replace("-", "_") for c in CHOICES)}
    return cast("Choices", {name: value for name, value in given.items() if value is not None})
