"""Every command as a plain function. Each is imported when first used, as most need PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING

_MODULES = {
    "add": "apis.adding",
    "audit": "apis.auditing",
    "check": "apis.checking",
    "compare": "apis.explaining",
    "edit": "apis.editing",
    "explain": "apis.explaining",
    "export": "apis.exporting",
    "fit": "apis.fitting",
    "info": "apis.describing",
    "leaves": "apis.cutting",
    "load_config": "engine.config",
    "load_model": "weights.model_file",
    "open_model": "inference.opening",
    "predict": "apis.predicting",
    "report": "apis.reporting",
    "serve": "web.server",
    "test": "apis.running",
    "train": "apis.running",
    "verify": "apis.verifying",
    "write_predictions": "apis.predicting",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from gaeor_mm.apis.adding import add as add
    from gaeor_mm.apis.auditing import audit as audit
    from gaeor_mm.apis.checking import check as check
    from gaeor_mm.apis.cutting import leaves as leaves
    from gaeor_mm.apis.describing import info as info
    from gaeor_mm.apis.editing import edit as edit
    from gaeor_mm.apis.explaining import compare as compare
    from gaeor_mm.apis.explaining import explain as explain
    from gaeor_mm.apis.exporting import export as export
    from gaeor_mm.apis.fitting import fit as fit
    from gaeor_mm.apis.predicting import predict as predict
    from gaeor_mm.apis.predicting import write_predictions as write_predictions
    from gaeor_mm.apis.reporting import report as report
    from gaeor_mm.apis.running import test as test
    from gaeor_mm.apis.running import train as train
    from gaeor_mm.apis.verifying import verify as verify
    from gaeor_mm.engine.config import load_config as load_config
    from gaeor_mm.inference.opening import open_model as open_model
    from gaeor_mm.web.server import serve as serve
    from gaeor_mm.weights.model_file import load_model as load_model
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"gaeor_mm.{_MODULES[name]}"), name)
