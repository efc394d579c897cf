"""Other libraries' names for our backbones' tensors, turned into MMPretrain's."""

import math
import re

import torch
import torch.nn.functional as F
from torch import Tensor

State = dict[str, Tensor]
Rules = list[tuple[str, str]]

# Each rule applies in turn. Those for transformers cover its names before and since version 5.
_COMMON: Rules = [
    (r"^(backbone|swin|vit|dinov2|transformer)\.", ""),
    (
        r"^(embeddings\.patch_embeddings(\.projection)?|patch_embed\.proj)\.",
        "patch_embed.projection.",
    ),
    (r"\.(attention\.(self\.|attention\.)?|attn\.)(q|k|v)(uery|ey|alue|_proj)\.", r".attn.\3."),
    (r"\.(attention\.(output\.dense|o_proj)|attn\.out)\.", ".attn.proj."),
    (r"\.(intermediate\.dense|mlp\.fc1|ffn\.fc1)\.", ".ffn.layers.0.0."),
    (r"\.(output\.dense|mlp\.fc2|ffn\.fc2)\.", ".ffn.layers.1."),
    (r"\.(layernorm_before|attention_norm)\.", ".norm1."),
    (r"\.(layernorm_after|ffn_norm)\.", ".norm2."),
    (r"^(layernorm|encoder\.part_norm)\.", "norm."),
]
_SWIN: Rules = [
    (r"^embeddings\.norm\.", "patch_embed.norm."),
    (r"^(encoder\.)?layers\.", "stages."),
    (r"\.attention\.(self|relative_position_bias)\.", ".attn."),
    (r"\.attn\.(?!w_msa)", ".attn.w_msa."),
]
_VIT: Rules = [
    (r"^embeddings\.cls_token", "cls_token"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^(encoder\.layer|blocks)\.", "layers."),
    (r"\.norm([12])\.", r".ln\1."),
    (r"^norm\.", "ln1."),
    (r"\.(layer_scale1\.lambda1|ls1\.gamma)", ".attn.gamma1.weight"),
    (r"\.(layer_scale2\.lambda1|ls2\.gamma)", ".ffn.gamma2.weight"),
]
_CONVNEXT: Rules = [
    (r"^backbone\.", ""),
    (r"^stem\.", "downsample_layers.0."),
    (r"^head\.norm\.", "norm3."),
    (r"^stages\.(\d+)\.downsample\.", r"downsample_layers.\1."),
    (r"\.blocks\.", "."),
    (r"\.conv_dw\.", ".depthwise_conv."),
    (r"\.mlp\.fc", ".pointwise_conv"),
]


def _renamed(state: State, rules: Rules) -> State:
    for pattern, replacement in rules:
        state = {re.sub(pattern, replacement, name): tensor for name, tensor in state.items()}
    return state


def _joined_qkv(state: State) -> State:
    for name in [name for name in state if ".q." in name]:
        parts = [name.replace(".q.", f".{part}.") for part in "qkv"]
        if all(part in state for part in parts):
            state[name.replace(".q.", ".qkv.")] = torch.cat([state.pop(part) for part in parts])
    return state


def _count(state: State, pattern: str) -> int:
    found = [int(match[1]) for name in state if (match := re.match(pattern, name))]
    return max(found, default=-1) + 1


def unfold_order(tensor: Tensor) -> Tensor:
    """Patch merging's 4C inputs, from four blocks of C to ``nn.Unfold``'s C blocks of four.

    The shapes agree either way, and the wrong order loads without complaint and gives noise.
    """
    return tensor.unflatten(-1, (4, -1))[..., [0, 2, 1, 3], :].transpose(-1, -2).flatten(-2)


def swin_state(state: State) -> State:
    """Swin's tensors from MMPretrain's, Microsoft's, timm's or transformers' layout."""
    foreign = not any(".w_msa." in name for name in state)
    state = _joined_qkv(_renamed(state, _COMMON + _SWIN))
    stages = _count(state, r"stages\.(\d+)\.")
    rules = [(r"^norm\.", f"norm{stages - 1}.")]
    if f"stages.{stages - 1}.downsample.reduction.weight" in state:  # timm merges before a stage
        rules += [(rf"^stages\.{i + 1}\.down", f"stages.{i}.down") for i in range(stages - 1)]
    return {
        name: unfold_order(tensor) if foreign and ".downsample." in name else tensor
        for name, tensor in _renamed(state, rules).items()
    }


def vit_state(state: State) -> State:
    """ViT's tensors from MMPretrain's, timm's, transformers' or the TransFG authors' layout."""
    state = _renamed(state, _COMMON + _VIT)
    last = _count(state, r"layers\.(\d+)\.")
    return _joined_qkv(_renamed(state, [(r"^encoder\.part_layer\.", f"layers.{last}.")]))


def plain_vit_state(state: State) -> State:
    """Return a ViT's tensors, from any of those layouts, under the names of ``PlainDinov2``."""
    rules = [(r"ffn\.layers\.0\.0", "fc1"), (r"ffn\.layers\.1", "fc2")]
    rules += [(r"(gamma\d)\.weight", r"\1"), (r"(attn|ffn|patch_embed)\.", "")]
    return _renamed(vit_state(state), rules)


def resized_positions(
    table: Tensor, grid: tuple[int, int], mode: str, old_grid: tuple[int, int] | None = None
) -> Tensor:
    """Return a ViT's (1, 1 + H·W, C) position embeddings for another grid of patches.

    Args:
        table: The embeddings, the class token's first.
        grid: The rows and columns wanted.
        mode: ``"bicubic"``, or ``"bilinear"``, which aligns corners as TransFG's code does.
        old_grid: The table's own, by default a square.
    """
    side = math.isqrt(table.shape[1] - 1)
    patches = table[:, 1:].unflatten(1, old_grid or (side, side)).permute(0, 3, 1, 2)
    if patches.shape[2:] == tuple(grid):
        return table
    patches = F.interpolate(patches, grid, mode=mode, align_corners=mode == "bilinear")
    return torch.cat([table[:, :1], patches.flatten(2).transpose(1, 2)], dim=1)


def convnext_state(state: State) -> State:
    """ConvNeXt's tensors from MMPretrain's or timm's layout."""
    return _renamed(state, _CONVNEXT)


def classifier_state(state: State) -> State:
    """A whole classifier's tensors: ours as they are, or those of the TransFG authors' code."""
    if "part_head.weight" not in state:
        return state
    head = {name: tensor for name, tensor in state.items() if name.startswith("part_head.")}
    rest = vit_state({name: tensor for name, tensor in state.items() if name not in head})
    return _renamed(rest, [("^", "backbone.")]) | _renamed(head, [("^part_head", "head.fc")])
