"""The one loader of pretrained backbones."""

import hashlib
import re
from functools import singledispatch
from pathlib import Path

from torch import hub, nn

from gaeor_mm.collection.convnext import PlainConvNeXt
from gaeor_mm.collection.dinov2 import GRID, PlainDinov2
from gaeor_mm.errors import DownloadError, InputError, listing
from gaeor_mm.utils.files import cache_dir, whole_file
from gaeor_mm.weights.hub import FILES, from_hub
from gaeor_mm.weights.layouts import State, convnext_state, plain_vit_state, resized_positions
from gaeor_mm.weights.loading import require_finite, under
from gaeor_mm.weights.stored import read_stored

OPTION = "--cfg-options model.backbone.init_cfg.checkpoint=FILE (gaeor fit: --weights FILE)"
# Buffers that are counted or computed, not learned.
_DERIVED = ("num_batches_tracked", "relative_position_index", "relative_coords_table")


@singledispatch
def adapt_checkpoint(backbone: nn.Module, state: State) -> State:
    """Return a checkpoint's tensors under this backbone's names. Each family registers its way."""
    return {name.removeprefix("backbone."): tensor for name, tensor in state.items()}


@adapt_checkpoint.register(PlainConvNeXt)
def _for_convnext(backbone: PlainConvNeXt, state: State) -> State:
    return convnext_state(state)


@adapt_checkpoint.register(PlainDinov2)
def _for_dinov2(backbone: PlainDinov2, state: State) -> State:
    state = plain_vit_state(state)
    if "pos_embed" in state:
        state["pos_embed"] = resized_positions(state["pos_embed"].float(), (GRID, GRID), "bicubic")
    return state


def _download(url: str) -> Path:
    path = cache_dir() / "weights" / hashlib.sha256(url.encode()).hexdigest()[:32]
    if not path.is_file():
        with whole_file(path) as scratch:
            try:
                hub.download_url_to_file(url, str(scratch))
            except OSError as error:
                raise DownloadError(f"{url}: the download failed: {error}") from error
    return path


def locate(source: str) -> Path:
    """A file or folder, or else a URL or a name on the Hugging Face hub, cached once fetched."""
    if source.startswith(("https://", "http://")):
        return _download(source)
    path = Path(source).expanduser()
    for candidate in (path, *(path / name for name in FILES)):
        if candidate.is_file():
            return candidate
    is_file_name = path.suffix in (".pth", ".pt", ".bin", ".safetensors")
    if is_file_name or path.is_dir() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise InputError(f"{source}: no such weights; give a file, or a hub name like OWNER/MODEL")

    return from_hub(source, OPTION)


def _is_deeper(name: str, own: State) -> bool:
    """Whether a left-over tensor is of a layer in one of the backbone's own lists of layers."""
    listed = re.match(r"(.*?\.)\d+\.", name)
    return bool(listed and "attn_mask" not in name and any(n.startswith(listed[1]) for n in own))


def load_backbone(backbone: nn.Module, source: str, prefix: str | None = None) -> None:
    """Load every weight of a backbone, or raise an error naming those that it can't."""
    state = read_stored(locate(source)).tensors
    own = backbone.state_dict()
    if prefix:
        state = under(prefix.removesuffix(".") + ".", state) or state
    state = adapt_checkpoint(backbone, state)
    require_finite(state, source)
    if any(tensor.is_meta for tensor in own.values()):  # built with no memory of its own
        backbone.to_empty(device="cpu")
    try:
        # Some of MMPretrain's backbones resize their position tables here.
        missing, left_over = backbone.load_state_dict(state, strict=False)
        faults = [f"{name} (missing)" for name in missing if not name.endswith(_DERIVED)]
        # A deeper network's weights would fit a shallower one and give it the wrong layers.
        faults += [f"{name} (left over)" for name in left_over if _is_deeper(name, own)]
    except RuntimeError as error:
        faults = [
            f"{name} ({list(state[name].shape)}, not {list(tensor.shape)})"
            for name, tensor in own.items()
            if name in state and state[name].shape != tensor.shape
        ] or [str(error)]
    if faults:
        raise InputError(
            f"{source}: does not fit the backbone: {listing(faults)}. Give others with {OPTION}"
        )
