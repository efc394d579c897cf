"""Every command as a plain function. Each is imported when first used, as most need PyTorch."""

from importlib import import_module
from typing import Any

_MODULES = {
    "check": "apis.checking",
    "explain": "apis.explaining",
    "export": "apis.exporting",
    "fit": "apis.fitting",
    "load_config": "apis.config",
    "load_model": "weights.model_file",
    "predict": "apis.predicting",
    "report": "apis.reporting",
    "test": "apis.running",
    "train": "apis.running",
    "write_predictions": "apis.predicting",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"gaeor_mm.{_MODULES[name]}"), name)
