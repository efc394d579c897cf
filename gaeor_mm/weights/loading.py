"""Putting a file's tensors into a network, with none passed over."""

from collections.abc import Mapping

from torch import Tensor, nn

from gaeor_mm.errors import InputError, listing
from gaeor_mm.utils.files import PathLike


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors whose names start with a prefix, without it."""
    return {n.removeprefix(prefix): tensor for n, tensor in tensors.items() if n.startswith(prefix)}


def require_finite(tensors: Mapping[str, Tensor], source: PathLike) -> None:
    """Refuse the weights from ``source`` if any is not finite."""
    # A sum is not finite if any term isn't, and takes no memory.
    if broken := sorted(name for name, t in tensors.items() if not t.float().sum().isfinite()):
        raise InputError(f"{source}: has weights that are not finite: {listing(broken)}")


def refuse_unfit(names: list[str], source: PathLike) -> None:
    """Refuse the weights from ``source`` if there are any names of tensors that don't fit."""
    if names:
        raise InputError(f"{source}: lacks these tensors, or has other shapes: {listing(names)}")


def load_tensors(
    model: nn.Module,
    tensors: Mapping[str, Tensor],
    source: PathLike,
    needed: tuple[str, ...] = ("",),
) -> list[str]:
    """Load what fits. All tensors under the ``needed`` prefixes must; the others are returned."""
    wanted = model.state_dict()
    unfit = [n for n, t in wanted.items() if n not in tensors or tensors[n].shape != t.shape]
    refuse_unfit([name for name in unfit if name.startswith(needed)], source)
    fitting = {name: tensors[name] for name in wanted.keys() - set(unfit)}
    require_finite(fitting, source)
    empty = any(tensor.is_meta for tensor in wanted.values())  # built with no memory of its own
    fitting = {name: tensor.to(wanted[name].dtype) for name, tensor in fitting.items()}
    # Not strictly, since some of MMPretrain's backbones drop the buffers that they compute.
    model.load_state_dict(wanted | fitting, strict=False, assign=empty)
    return unfit
