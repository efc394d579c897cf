"""What MMPretrain's ``inference_model`` and its inferencer look for on a model."""

from types import SimpleNamespace
from typing import Any

from mmengine import Config

_CLASSIFIES = SimpleNamespace(results=[SimpleNamespace(task="Image Classification")])


def _testing_with(pipeline: list[Any]) -> Config:
    return Config({"test_dataloader": {"dataset": {"pipeline": pipeline}}})


def show_to_inferencer(model: Any, pipeline: list[Any], classes: tuple[str, ...]) -> None:
    """Give a model that ``get_model`` didn't build its task, its preprocessing and its classes."""
    model._metainfo = _CLASSIFIES
    model._dataset_meta = {"classes": classes}
    model._config = _testing_with(pipeline)


class ForInferencer:
    """Mends what ``get_model`` sets on a model.

    It names no task for a config that isn't in the zoo's index. And it takes the config's
    preprocessing, which need not be the checkpoint's: a run decides whether to cut out leaves.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_metainfo" and value is None:
            value = _CLASSIFIES
        if name == "_config" and (steps := getattr(self, "_dataset_meta", {}).get("pipeline")):
            value = Config({**value, **_testing_with(steps)})
        super().__setattr__(name, value)
