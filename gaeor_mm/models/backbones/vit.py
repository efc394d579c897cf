"""MMPretrain's Vision Transformer, opened up for part selection."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models import VisionTransformer
from mmpretrain.models.backbones.vision_transformer import TransformerEncoderLayer
from mmpretrain.registry import MODELS
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from gaeor_mm.models.backbones.pretrained import StrictlyPretrained
from gaeor_mm.weights.layouts import State, resized_positions, vit_state
from gaeor_mm.weights.pretrained import adapt_checkpoint

Grid = tuple[int, int]


def project(layer: TransformerEncoderLayer, tokens: Tensor) -> tuple[Tensor, ...]:
    """A layer's queries, keys and values for (B, N, C) tokens, each (B, heads, N, C / heads)."""
    qkv = layer.attn.qkv(layer.ln1(tokens)).unflatten(2, (3, layer.attn.num_heads, -1))
    return tuple(part.transpose(1, 2) for part in qkv.unbind(2))


def finish(
    layer: TransformerEncoderLayer, tokens: Tensor, query: Tensor, key: Tensor, value: Tensor
) -> Tensor:
    """The rest of a layer (TransFG's Eqs. 3 and 4), for the tokens whose queries are given."""
    attention = layer.attn
    dropout = attention.attn_drop if attention.training else 0.0
    mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
    mixed = attention.proj_drop(attention.proj(mixed.transpose(1, 2).flatten(2)))
    tokens = tokens + attention.out_drop(attention.gamma1(mixed))
    return layer.ffn(layer.ln2(tokens), identity=tokens)


def run_layer(layer: TransformerEncoderLayer, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A layer's output, with the queries and keys from which its attention can be rebuilt."""
    query, key, value = project(layer, tokens)
    return finish(layer, tokens, query, key, value), query.detach(), key.detach()


class LeanDropout(nn.Dropout):
    """Keeps its mask as one byte an element, where ``nn.Dropout`` on a CPU keeps four."""

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.native_dropout(tokens, self.p, True)[0] if self.training and self.p else tokens


@MODELS.register_module()
class FusedViT(StrictlyPretrained, VisionTransformer):
    """``VisionTransformer`` with overlapping patches and activation checkpointing.

    Args:
        stride: The step S of the sliding patch (TransFG's Eq. 1). By default, the patch size.
        with_cp: Recompute each layer in the backward pass instead of storing its activations.
        drop_attention_output: Apply ``drop_rate`` after attention too, as MMPretrain does.
            TransFG's authors apply it to the embedding and the MLP only.
        **kwargs: As for ``VisionTransformer``, whose keys this class shares.
    """

    def __init__(
        self,
        stride: int | None = None,
        with_cp: bool = False,
        drop_attention_output: bool = True,
        **kwargs: Any,
    ) -> None:
        patch = {"padding": 0, **({"stride": stride} if stride else {})}
        super().__init__(patch_cfg={**patch, **kwargs.pop("patch_cfg", {})}, **kwargs)
        if self.cls_token is None:
            raise ValueError("FusedViT needs its class token")
        self.with_cp = with_cp
        if not drop_attention_output:
            for layer in self.layers:
                layer.attn.proj_drop.p = 0.0
        for module in list(self.modules()):
            for name, child in list(module.named_children()):
                if isinstance(child, nn.Dropout):
                    setattr(module, name, LeanDropout(child.p))
            if hasattr(module, "drop_prob"):  # a NumPy number, on which torch.compile cannot branch
                module.drop_prob = float(module.drop_prob)

    @property
    def spread_outputs(self) -> list[int]:
        return sorted({max(self.num_layers * quarter // 4 - 1, 0) for quarter in (1, 2, 3, 4)})

    @property
    def widths(self) -> list[int]:
        return [self.embed_dims] * len(self.out_indices)

    def embed(self, images: Tensor) -> tuple[Tensor, Grid]:
        """Eq. 2: the (B, 1 + N, C) tokens, and the grid of the N patches."""
        patches, grid = self.patch_embed(images)
        tokens = torch.cat([self.cls_token.expand(images.shape[0], -1, -1), patches], dim=1)
        mode = self.interpolate_mode
        tokens = tokens + resized_positions(self.pos_embed, grid, mode, self.patch_resolution)
        return self.pre_norm(self.drop_after_pos(tokens)), grid

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function, checkpointed if that was asked for."""
        if self.with_cp and torch.is_grad_enabled():
            return checkpoint(function, *args, use_reentrant=False)
        return function(*args)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens, grid = self.embed(images)
        outputs = []
        for index, layer in enumerate(self.layers):
            tokens = self.run(layer, tokens)
            if index == len(self.layers) - 1 and self.final_norm:
                tokens = self.ln1(tokens)
            if index in self.out_indices:
                outputs.append(self._format_output(tokens, grid))
        return tuple(outputs)


@adapt_checkpoint.register(VisionTransformer)
def _for_vit(backbone: VisionTransformer, state: State) -> State:
    return vit_state(state)  # MMPretrain resizes the positions as it loads them.


@adapt_checkpoint.register(FusedViT)
def _for_fused_vit(backbone: FusedViT, state: State) -> State:
    state = vit_state(state)
    if "pos_embed" in state and state["pos_embed"].shape != backbone.pos_embed.shape:
        table = state["pos_embed"].float()
        grid = backbone.patch_resolution
        state["pos_embed"] = resized_positions(table, grid, backbone.interpolate_mode)
    return state
