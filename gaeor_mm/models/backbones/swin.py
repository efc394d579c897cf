"""MMPretrain's Swin Transformer with a faster forward pass over the same parameters."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from mmpretrain.models import SwinTransformer
from mmpretrain.models.backbones.swin_transformer import SwinBlock
from mmpretrain.models.utils import PatchMerging, ShiftWindowMSA, WindowMSA, resize_pos_embed
from mmpretrain.registry import MODELS
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from gaeor_mm.models.backbones.pretrained import StrictlyPretrained
from gaeor_mm.models.backbones.windows import Permute, windows
from gaeor_mm.weights.layouts import State, swin_state
from gaeor_mm.weights.pretrained import adapt_checkpoint

Size = tuple[int, int]


def pad_map(tokens: Tensor, size: Size, multiple: int) -> tuple[Tensor, Size]:
    """Pad (B, H·W, C) tokens with zeros, below and to the right."""
    below, right = -size[0] % multiple, -size[1] % multiple
    if below or right:
        tokens = F.pad(tokens.unflatten(1, size), (0, 0, 0, right, 0, below)).flatten(1, 2)
    return tokens, (size[0] + below, size[1] + right)


def attend(inner: WindowMSA, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """Attention on (B·windows, heads, N, d) inputs with a (1 or windows, heads, N, N) bias."""
    bias, groups = bias.to(query.dtype).contiguous(), query.shape[0] // bias.shape[0]
    if query.device.type == "cpu" and bias.requires_grad:
        # The CPU's fused kernel has no gradient for a bias, and its fallback is slower than this.
        scores = (query @ key.transpose(2, 3)).view(groups, *bias.shape)
        weights = torch.add(bias, scores, alpha=inner.scale).softmax(dim=-1).flatten(0, 1)
        return inner.attn_drop(weights) @ value
    bias = bias.repeat(groups, 1, 1, 1) if len(bias) > 1 else bias
    dropout = inner.attn_drop.p if inner.training else 0.0
    return F.scaled_dot_product_attention(query, key, value, bias, dropout, scale=inner.scale)


def window_attention(attention: ShiftWindowMSA, tokens: Tensor, size: Size) -> Tensor:
    """What a ``ShiftWindowMSA`` computes on (B, H·W, C) tokens, before its drop path."""
    inner, window = attention.w_msa, attention.window_size
    shift = attention.shift_size if min(size) > window or attention.pad_small_map else 0
    tokens, padded = pad_map(tokens, size, window)
    order, inverse, mask = windows(*padded, window, shift, tokens.device)
    batch, length, channels = tokens.shape
    count, heads = batch * (length // window**2), inner.num_heads

    qkv = inner.qkv(Permute.apply(tokens, order, inverse))
    qkv = qkv.view(count, window**2, 3, heads, channels // heads)
    query, key, value = (part.transpose(1, 2) for part in qkv.unbind(2))
    bias = inner.relative_position_bias_table.t()[:, inner.relative_position_index][None]
    mixed = attend(inner, query, key, value, bias if mask is None else bias + mask)
    mixed = inner.proj_drop(inner.proj(mixed.transpose(1, 2).reshape(batch, length, channels)))
    tokens = Permute.apply(mixed, inverse, order)
    if padded != size:
        tokens = tokens.unflatten(1, padded)[:, : size[0], : size[1]].flatten(1, 2)
    return tokens


def residual(tokens: Tensor, branch: Callable[[Tensor], Tensor], drop_path: nn.Module) -> Tensor:
    """``tokens + drop_path(branch(tokens))``, without the work that drop path would discard.

    Only on a CPU: a GPU would have to stop and tell the host which images are kept.
    """
    rate = getattr(drop_path, "drop_prob", 0.0) if drop_path.training else 0.0
    if not rate or tokens.device.type != "cpu" or torch.compiler.is_compiling():
        return tokens + drop_path(branch(tokens))
    kept = drop_path(tokens.new_ones(len(tokens))).nonzero()[:, 0]
    if len(kept) == len(tokens):
        return tokens.add(branch(tokens), alpha=1 / (1 - rate))
    # An empty batch still runs, so that DDP finds a gradient for every parameter.
    update = branch(tokens.index_select(0, kept)).to(tokens.dtype)
    return tokens.index_add(0, kept, update, alpha=1 / (1 - rate))


def run_block(block: SwinBlock, tokens: Tensor, size: Size) -> Tensor:
    attention, ffn = block.attn, block.ffn
    tokens = residual(
        tokens, lambda x: window_attention(attention, block.norm1(x), size), attention.drop
    )
    return residual(tokens, lambda x: ffn.gamma2(ffn.layers(block.norm2(x))), ffn.dropout_layer)


def merge_patches(merging: PatchMerging, tokens: Tensor, size: Size) -> tuple[Tensor, Size]:
    """What a ``PatchMerging`` computes, as a reshape in ``nn.Unfold``'s channel order."""
    sampler = merging.sampler
    usual = sampler.kernel_size == sampler.stride == (2, 2) and merging.adaptive_padding
    if not usual or merging.norm is None:
        return merging(tokens, size)
    tokens, (height, width) = pad_map(tokens, size, 2)
    cells = tokens.reshape(-1, height // 2, 2, width // 2, 2, merging.in_channels)
    merged = cells.permute(0, 1, 3, 5, 2, 4).flatten(3).flatten(1, 2)
    return merging.reduction(merging.norm(merged)), (height // 2, width // 2)


@MODELS.register_module()
class FusedSwin(StrictlyPretrained, SwinTransformer):
    """A drop-in for ``SwinTransformer``: the same arguments, keys, outputs and gradients.

    Attention is fused, shift and window partition are one gather, and masks are built once.
    ``with_cp`` is non-reentrant, so it works under DDP with GAEor's two passes.
    """

    @property
    def spread_outputs(self) -> list[int]:
        """The ``out_indices`` that take features from all along its depth."""
        return list(range(max(self.out_indices) + 1))

    @property
    def widths(self) -> list[int]:
        return [self.num_features[stage] for stage in sorted(self.out_indices)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens, size = self.patch_embed(images)
        if self.use_abs_pos_embed:
            tokens = tokens + resize_pos_embed(
                self.absolute_pos_embed, self.patch_resolution, size, self.interpolate_mode, 0
            )
        tokens = self.drop_after_pos(tokens)
        outputs = []
        for index, stage in enumerate(self.stages):
            for block in stage.blocks:
                if block.with_cp and torch.is_grad_enabled():
                    tokens = checkpoint(run_block, block, tokens, size, use_reentrant=False)
                else:
                    tokens = run_block(block, tokens, size)
            output = tokens, size
            if stage.downsample is not None:
                tokens, size = merge_patches(stage.downsample, tokens, size)
            if index in self.out_indices:
                features, shape = (tokens, size) if self.out_after_downsample else output
                features = getattr(self, f"norm{index}")(features)
                outputs.append(features.unflatten(1, shape).permute(0, 3, 1, 2).contiguous())
        return tuple(outputs)


@adapt_checkpoint.register(SwinTransformer)
def _for_swin(backbone: SwinTransformer, state: State) -> State:
    state, final = swin_state(state), f"norm{backbone.num_layers - 1}."
    for name, tensor in backbone.state_dict().items():
        # The index follows from the window's size. Earlier stages' output norms have no pretrained
        # counterpart, and start with no scale or shift.
        if name.endswith("relative_position_index"):
            state[name] = tensor
        elif name.startswith("norm") and not name.startswith(final):
            state.setdefault(name, tensor)
    return state
