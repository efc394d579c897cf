"""Acting when another package is imported, without importing it."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _AfterImport:
    """An import finder that lets the others find a module, and calls back once it has run."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self.name, self.callback, self.searching = name, callback, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_call_back(module: ModuleType) -> None:
                execute(module)
                self.callback()

            spec.loader.exec_module = execute_and_call_back
        return spec


def when_imported(name: str, callback: Callable[[], None]) -> None:
    """Call back now if the module is loaded, or else as soon as it is.

    Importing MMPretrain takes seconds, which ``gaeor --help``, ``gaeor check`` and prediction with
    an ONNX file must not pay.
    """
    if name in sys.modules:
        callback()
    else:
        sys.meta_path.insert(0, _AfterImport(name, callback))  # type: ignore[arg-type]
