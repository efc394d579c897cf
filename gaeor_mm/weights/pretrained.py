"""The one loader of pretrained backbones."""

import math
import re
from pathlib import Path
from typing import Any

from mmengine.logging import print_log
from mmpretrain.models import ConvNeXt, SwinTransformer
from mmpretrain.registry import WEIGHT_INITIALIZERS

from gaeor_mm.errors import InputError, listing
from gaeor_mm.weights.layouts import State, convnext_state, swin_state, vit_state
from gaeor_mm.weights.stored import read_stored

OPTION = "--cfg-options model.backbone.init_cfg.checkpoint=FILE (gaeor fit: --weights FILE)"
_FILES = ("model.safetensors", "pytorch_model.bin")


def locate(source: str) -> Path:
    """A local file or folder, or else a name on the Hugging Face hub, from its cache if there."""
    path = Path(source).expanduser()
    for candidate in (path, *(path / name for name in _FILES)):
        if candidate.is_file():
            return candidate
    is_file_name = path.suffix in (".pth", ".pt", ".bin", ".safetensors")
    if is_file_name or path.is_dir() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise InputError(f"{source}: no such weights; give a file, or a hub name like OWNER/MODEL")

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in _FILES:
        if isinstance(cached := try_to_load_from_cache(source, name), str):
            return Path(cached)
    failures = []
    for name in _FILES:
        try:
            return Path(hf_hub_download(source, name))
        except Exception as error:  # The hub's client raises those of its HTTP library too.
            failures.append(error)
    raise InputError(
        f"{source}: the download failed ({type(failures[0]).__name__}). Fetch "
        f"{' or '.join(_FILES)} from https://huggingface.co/{source} and give it with {OPTION}"
    ) from failures[0]


def _for_swin(backbone: Any, state: State) -> State:
    state = swin_state(state)
    final = f"norm{backbone.num_layers - 1}."
    for name, tensor in backbone.state_dict().items():
        # The index follows from the window's size. Earlier stages' output norms have no pretrained
        # counterpart, and start with no scale or shift.
        if name.endswith("relative_position_index"):
            state[name] = tensor
        elif name.startswith("norm") and not name.startswith(final):
            state.setdefault(name, tensor)
    return state


def _for_vit(backbone: Any, state: State) -> State:
    state = vit_state(state)
    if "pos_embed" in state and state["pos_embed"].shape != backbone.pos_embed.shape:
        side = math.isqrt(state["pos_embed"].shape[1] - 1)
        table = state["pos_embed"].float()
        state["pos_embed"] = backbone.resize_positions(
            table, (side, side), backbone.patch_resolution
        )
    return state


def _for_convnext(backbone: Any, state: State) -> State:
    # A pretrained output norm was learned on the map's mean, so ours start with no scale or shift.
    norms = {name: t for name, t in backbone.state_dict().items() if name.startswith("norm")}
    return convnext_state(state) | norms


def load_backbone(backbone: Any, source: str) -> None:
    """Load every tensor of a Swin, ConvNeXt or ViT, or raise an error naming those it can't."""
    adapters = ((SwinTransformer, _for_swin), (ConvNeXt, _for_convnext), (object, _for_vit))
    adapt = next(function for kind, function in adapters if isinstance(backbone, kind))
    state, wanted = adapt(backbone, read_stored(locate(source)).tensors), backbone.state_dict()
    faults = [
        f"{name} ({list(state[name].shape)}, not {list(tensor.shape)})"
        if name in state
        else f"{name} (missing)"
        for name, tensor in wanted.items()
        if name not in state or state[name].shape != tensor.shape
    ]
    # A deeper network's weights would fit a shallower one and give it the wrong layers.
    faults += [
        f"{name} (left over)"
        for name in state
        if name not in wanted
        and name.startswith(("stages.", "layers."))
        and "attn_mask" not in name
    ]
    if faults:
        raise InputError(
            f"{source}: does not fit the backbone: {listing(faults)}. Give others with {OPTION}"
        )
    backbone.load_state_dict({name: state[name] for name in wanted})
    print_log(f"Loaded the backbone's {len(wanted)} tensors from {source}", "current")


@WEIGHT_INITIALIZERS.register_module()
class BackboneWeights:
    """``load_backbone`` as an MMEngine initialiser."""

    def __init__(self, checkpoint: str | None) -> None:
        self.checkpoint = checkpoint

    def __call__(self, backbone: Any) -> None:
        if self.checkpoint is not None:
            load_backbone(backbone, str(self.checkpoint))
