"""Files of tensors: opening any without running code from it, and writing ours."""

import errno
import pickle
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike, whole_file
from gaeor_mm.weights.card import KEY, ModelCard


@dataclass
class Stored:
    path: Path
    tensors: dict[str, Tensor]
    checkpoint: dict[str, Any]  # all that the file holds, in the layout of a Runner's checkpoint

    @property
    def has_card(self) -> bool:
        return KEY in self.checkpoint["meta"]

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.from_json(self.checkpoint["meta"].get(KEY), self.path)


def _unpickle(path: Path) -> Any:
    from gaeor_mm.compat.pickles import checkpoint_globals  # It imports MMEngine, which is slow.

    try:
        with (
            torch.serialization.safe_globals(checkpoint_globals()),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        message = f"{path}: is not a model file, or holds objects that are not safe to open"
        raise InputError(message) from error
    except Exception as error:  # A damaged pickle can fail in any way.
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"{path}: is damaged, cut short or not a model file: {cause}") from error


def read_content(path: PathLike) -> Any:
    """What a PyTorch file holds, or a safetensors file in the layout of a Runner's checkpoint."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path}: this needs the .safetensors model, not its ONNX export")
    if not is_safetensors:
        content = _unpickle(path)
        if isinstance(content, dict) and isinstance(content.get("meta"), dict):
            content["meta"].pop("config", None)  # Runner.resume would execute this text.
        return content
    try:
        # Mapped tensors would change with the file, or kill the process if it were cut short.
        with safe_open(path, "pt", backend="pread") as opened:
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
            meta: dict[str, Any] = opened.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path}: is damaged or cut short: {error}") from error
    return {"state_dict": tensors, "meta": meta}


def read_stored(path: PathLike) -> Stored:
    """Read the weights in a safetensors file or a PyTorch checkpoint."""
    path, content = Path(path).expanduser(), read_content(path)
    content = content if isinstance(content, dict) else {}
    state = content.get("state_dict", content.get("model", content))
    items = state.items() if isinstance(state, dict) else []
    tensors = {str(k).removeprefix("module."): v for k, v in items if isinstance(v, Tensor)}
    if not tensors:
        raise InputError(f"{path}: holds no weights")
    meta = content["meta"] if isinstance(content.get("meta"), dict) else {}
    return Stored(path, tensors, {**content, "state_dict": tensors, "meta": meta})


def write_stored(tensors: dict[str, Tensor], card: ModelCard, path: PathLike) -> None:
    """Write a model's tensors and its card as a safetensors file, whole or not at all."""
    own = {}
    places = set()
    for name, tensor in tensors.items():
        # safetensors refuses weights that a network uses under two names, so those are copied.
        place = tensor.untyped_storage().data_ptr()
        own[name] = tensor.to("cpu", copy=place in places).contiguous()
        places.add(place)
    with whole_file(path) as scratch:
        try:
            save_file(own, scratch, {KEY: card.to_json()})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error
