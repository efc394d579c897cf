"""TransFG: a Vision Transformer whose last layer sees only the selected parts."""

from typing import Any, NamedTuple

from mmpretrain.registry import MODELS
from torch import Tensor, nn

from gaeor_mm.models.backbones.vit import FusedViT, finish, project, run_layer
from gaeor_mm.models.classifiers.sized import SizedClassifier


class Encoded(NamedTuple):
    outputs: tuple[Tensor, ...]  # what the backbone's ``out_indices`` ask for
    selected: Tensor  # (B, 1 + heads) token indices: 0 for the class token, then the parts
    attention: Tensor  # (B, heads, N_H, N_W): the class token's row of Eq. 7


@MODELS.register_module()
class TransFG(SizedClassifier):
    """The classifier of "TransFG: A Transformer Architecture for Fine-grained Recognition",
    https://arxiv.org/abs/2103.07976.

    Args:
        part_selection: A ``PartSelection``. With ``None`` this is a plain ViT (Table 6).
        fresh_last_layer: Start the last layer from random weights, as the authors' code does.
        **kwargs: As for ``ImageClassifier``, with a ``FusedViT`` as the backbone.
    """

    def __init__(
        self, part_selection: dict[str, Any] | None, fresh_last_layer: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(self.backbone, FusedViT):
            raise ValueError("TransFG needs a FusedViT as its backbone")
        self.part_selection = MODELS.build(part_selection) if part_selection else None
        self.fresh_last_layer = fresh_last_layer

    def init_weights(self) -> None:
        fresh = self.fresh_last_layer and not self.is_init
        super().init_weights()
        if fresh:
            for module in self.backbone.layers[-1].modules():
                if isinstance(module, nn.Linear | nn.LayerNorm):
                    module.reset_parameters()

    def encode(self, images: Tensor) -> Encoded:
        """Figure 2 up to the head."""
        assert self.part_selection is not None
        vit = self.backbone
        *early, choosing, last = vit.layers
        tokens, grid = vit.embed(images)
        outputs, history = [], []
        for index, layer in enumerate(early):
            tokens, query, key = vit.run(run_layer, layer, tokens)
            history.append((query, key))
            if index in vit.out_indices:
                outputs.append(vit._format_output(tokens, grid))

        # The choice needs only this layer's queries and keys, so the rest of the layer runs on the
        # chosen tokens alone.
        query, key, value = project(choosing, tokens)
        selected, attention = self.part_selection([*history, (query, key)])
        tokens = tokens.gather(1, selected[:, :, None].expand(-1, -1, tokens.shape[2]))
        rows = selected[:, None, :, None].expand(-1, query.shape[1], -1, query.shape[3])
        tokens = last(finish(choosing, tokens, query.gather(2, rows), key, value))
        outputs.append(vit._format_output(vit.ln1(tokens) if vit.final_norm else tokens, grid))
        return Encoded(tuple(outputs), selected, attention.unflatten(2, grid))

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> Any:
        if self.part_selection is None:
            return super().extract_feat(inputs, stage)
        features = self.encode(inputs).outputs
        if stage != "backbone" and self.with_neck:
            features = self.neck(features)
        return self.head.pre_logits(features) if stage == "pre_logits" else features

    def evidence(self, inputs: Tensor, label: int) -> dict[str, Any]:
        """Figure 5 of one image, under the names of ``inference.evidence.Evidence``."""
        if self.part_selection is None:
            return {}
        _, selected, attention = self.encode(inputs)
        projection, columns = self.backbone.patch_embed.projection, attention.shape[3]
        stride, patch = projection.stride[0], projection.kernel_size[0]
        ranking = attention[0].flatten(1).amax(dim=1).argsort(descending=True)
        best = list(dict.fromkeys((selected[0, 1:][ranking] - 1).tolist()))[:4]
        centres = [
            (n % columns * stride + patch / 2, n // columns * stride + patch / 2) for n in best
        ]
        return {
            "parts": [(x, y, 2.0 * patch) for x, y in centres],
            "attention": attention[0].mean(dim=0).cpu().numpy(),
            "attention_extent": ((patch - stride) / 2, (patch - stride) / 2 + columns * stride),
        }
