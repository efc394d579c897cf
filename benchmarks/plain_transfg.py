"""TransFG as the paper writes it: attention is materialised, and Eq. 7's whole product is formed.

It is the tests' oracle and the speed benchmark's peer. It shares no code with ``gaeor_mm``, and
its tensors have the names of the authors' checkpoints.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.drop = heads, nn.Dropout(dropout)
        self.attention_norm, self.ffn_norm = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        names = ("query", "key", "value", "out")
        self.attn = nn.ModuleDict({name: nn.Linear(width, width) for name in names})
        self.ffn = nn.ModuleDict(
            {"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)}
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.attention_norm(x)
        query, key, value = (
            self.attn[name](normed).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        weights = (query @ key.transpose(2, 3) / query.shape[3] ** 0.5).softmax(dim=-1)
        x = x + self.attn["out"]((weights @ value).transpose(1, 2).flatten(2))
        hidden = self.drop(F.gelu(self.ffn["fc1"](self.ffn_norm(x))))
        return x + self.drop(self.ffn["fc2"](hidden)), weights


class Embeddings(nn.Module):
    def __init__(self, size: int, stride: int, width: int) -> None:
        super().__init__()
        patches = ((size - 16 + stride) // stride) ** 2
        self.patch_embeddings = nn.Conv2d(3, width, 16, stride)
        self.position_embeddings = nn.Parameter(0.02 * torch.randn(1, patches + 1, width))
        self.cls_token = nn.Parameter(0.02 * torch.randn(1, 1, width))

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patch_embeddings(images).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.cls_token.expand(len(images), -1, -1), patches], dim=1)
        return tokens + self.position_embeddings


class Encoder(nn.Module):
    def __init__(self, width: int, depth: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.layer = nn.ModuleList(Block(width, heads, dropout) for _ in range(depth - 1))
        self.part_layer, self.part_norm = Block(width, heads, dropout), nn.LayerNorm(width, 1e-6)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        attention = []
        for layer in self.layer:
            x, weights = layer(x)
            attention.append(weights)
        product = attention[0]
        for weights in attention[1:]:
            product = weights @ product
        parts = product[:, :, 0, 1:].argmax(dim=-1) + 1
        local = torch.cat([x[:, :1], x[torch.arange(len(x))[:, None], parts]], dim=1)
        return self.part_norm(self.part_layer(local)[0])[:, 0], parts


class PlainTransFG(nn.Module):
    def __init__(
        self,
        classes: int,
        size: int = 448,
        stride: int = 12,
        width: int = 768,
        depth: int = 12,
        heads: int = 12,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        parts = {
            "embeddings": Embeddings(size, stride, width),
            "encoder": Encoder(width, depth, heads, dropout),
        }
        self.transformer, self.drop = nn.ModuleDict(parts), nn.Dropout(dropout)
        self.part_head = nn.Linear(width, classes)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the class token's features, and the selected tokens' indices."""
        tokens = self.drop(self.transformer["embeddings"](images))
        features, parts = self.transformer["encoder"](tokens)
        return self.part_head(features), features, parts

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        logits, features, _ = self(images)
        similarity = F.cosine_similarity(features[:, None], features[None], dim=2)
        same = (labels[:, None] == labels).to(similarity.dtype)
        pairs = same * (1 - similarity) + (1 - same) * (similarity - 0.4).clamp_min(0)
        return F.cross_entropy(logits, labels) + pairs.sum() / len(labels) ** 2
