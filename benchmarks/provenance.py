"""Digests of the settings, data and code behind a run, which are the same on any machine."""

import ast
import hashlib
import importlib.util
import json
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from gaeor_mm.scans.catalog import Sample
from gaeor_mm.utils.receipts import content_hash

_WEIGHTS = ("checkpoint", "checkpoint_path", "load_from", "base", "weights")  # keys that name files
_DOORS = ("__main__", "__mp_main__", "gaeor_mm.cli")  # They start a run, and don't change it.


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:8]


@cache
def _content_digest(path: str, changed_at: int) -> str:
    return content_hash(path)


def file_digest(path: str) -> str:
    return _content_digest(os.path.abspath(path), os.stat(path).st_mtime_ns)


def without_places(settings: Any, key: object = None) -> Any:
    """Return settings without the data's place, and with each file of weights as its digest."""
    if isinstance(settings, dict):
        kept = (name for name in settings if name not in ("data_root", "work_dir"))
        return {str(name): without_places(settings[name], name) for name in kept}
    if isinstance(settings, list | tuple):
        return [without_places(value, key) for value in settings]
    if key in _WEIGHTS and isinstance(settings, str) and os.path.isfile(settings):
        return file_digest(settings)
    return settings


def image_name(path: str, source: Path) -> str:
    """Return an image's path from its data set's folder or table."""
    folder = source.resolve() if source.is_dir() else source.resolve().parent
    return Path(os.path.relpath(path, folder)).as_posix()


def data_digest(samples: Iterable[Sample], source: Path) -> str:
    """Return a digest that changes with any image's name, bytes, label, split or group."""
    return digest([(image_name(s.path, source), file_digest(s.path), *s[1:]) for s in samples])


def _syntax(node: Any) -> Any:
    """A syntax tree without docstrings, or the empty fields that Python's versions differ in."""
    if isinstance(node, list):
        texts = [n for n in node if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)]
        return [_syntax(item) for item in node if item not in texts]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _syntax(value) for name, value in ast.iter_fields(node)}
    return [type(node).__name__, {k: v for k, v in fields.items() if v is not None and v != []}]


@cache
def _source_digest(source: bytes) -> str:
    try:
        return digest(_syntax(ast.parse(source)))
    except (SyntaxError, ValueError):  # such as a compiled module
        return hashlib.sha256(source).hexdigest()[:8]


def loaded_code(packages: Iterable[str], since: float) -> dict[str, str]:
    """Return the digest of each loaded module that is ours or the user's, by its name.

    Args:
        packages: Those that count even if they are installed, as libraries are.
        since: When the process began. A file that is newer may not be what was loaded.
    """
    installed = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    own = {name.partition(".")[0] for name in packages}
    code = {}
    for name, module in sorted(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if not spec or not spec.has_location or spec.name != name or name.startswith(_DOORS):
            continue
        path = Path(spec.origin)
        is_library = any(map(path.is_relative_to, installed)) or "site-packages" in path.parts
        if path.is_file() and (name.partition(".")[0] in own or not is_library):
            is_newer = path.stat().st_mtime > since
            code[name] = "edited during the run" if is_newer else _source_digest(path.read_bytes())
    return code


def changed_modules(code: dict[str, str]) -> list[str]:
    """Return the modules of ``loaded_code`` that are now different, or cannot be found."""

    def present(name: str) -> str | None:
        try:
            spec = importlib.util.find_spec(name)
        except (ImportError, ValueError):
            return None
        return _source_digest(Path(spec.origin).read_bytes()) if spec and spec.origin else None

    return [name for name, earlier in code.items() if present(name) != earlier]
