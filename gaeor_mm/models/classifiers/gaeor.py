"""GAEor: the geometric attribute exploration network."""

from typing import Any

import torch
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor

from gaeor_mm.models.activation import class_activation
from gaeor_mm.models.classifiers.sized import SizedClassifier
from gaeor_mm.models.heads.polar import find_pattern
from gaeor_mm.models.losses.geometry import regularization_loss, transfer_loss
from gaeor_mm.models.necks.sda import Amplified, displacement
from gaeor_mm.models.targets import targets

# Eq. 14, where α = 0.3 is on REG, β = 0.5 on dis and ang, and γ = 0.5 on GAT.
LOSS_WEIGHTS = {"reg": 0.3, "dis": 0.5, "ang": 0.5, "gat": 0.5}
Maps = tuple[Tensor, ...]  # a backbone's outputs


@MODELS.register_module()
class GAEor(SizedClassifier):
    """The classifier of "Geometry-Guided Self-Supervision for Ultra-Fine-Grained Recognition with
    Limited Data". Only ``loss`` differs from ``ImageClassifier``, so prediction costs the same.

    Args:
        sda: The warp, an ``SDANeck``. Without it the second pass sees the unwarped image.
        polar_head: The geometric task, a ``PolarHead``. Without this and ``sda`` there is no
            second pass: that is the baseline.
        loss_weights: Changes to the weights of ``reg``, ``dis``, ``ang`` and ``gat``.
        classify_warped: Average CLS over both passes. The paper writes it for the first only.
        gat_scaled: Divide Eq. 13 by √C.
        gat_detached: Let Eq. 13 move the classification branch only.
        reg_relative: Take Eq. 3 of the feedback map over its peak.
        **kwargs: As for ``ImageClassifier``. The backbone's last output must be a map.
    """

    def __init__(
        self,
        sda: dict[str, Any] | None = None,
        polar_head: dict[str, Any] | None = None,
        loss_weights: dict[str, float] | None = None,
        classify_warped: bool = True,
        gat_scaled: bool = True,
        gat_detached: bool = True,
        reg_relative: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.loss_weights = {**LOSS_WEIGHTS, **(loss_weights or {})}
        if unknown := sorted(self.loss_weights.keys() - LOSS_WEIGHTS):
            raise ValueError(f"loss_weights takes {list(LOSS_WEIGHTS)}, not {unknown}")
        width = {"in_channels": self.last_channels}
        self.sda = MODELS.build({**width, **sda}) if sda else None
        self.polar_head = MODELS.build({**width, **polar_head}) if polar_head else None
        self.classify_warped, self.reg_relative = classify_warped, reg_relative
        self.gat_scaled, self.gat_detached = gat_scaled, gat_detached

    def classify(self, passes: list[Maps], samples: list[DataSample]) -> dict[str, Tensor]:
        """Eq. 1 and any other term of the head, as the mean over the passes.

        The neck takes them as one batch, so that any statistics which it keeps fit them all.
        """
        pooled = self.neck(tuple(torch.cat(stage) for stage in zip(*passes)))
        by_pass = zip(*(output.chunk(len(passes)) for output in pooled))
        each = [self.head.loss(own, samples) for own in by_pass]
        losses = dict(each[0])  # What is only logged, such as accuracy, is the first pass's.
        for name in losses:
            if "loss" in name:
                losses[name] = torch.stack([own[name] for own in each]).mean()
        return {"loss_cls" if name == "loss" else name: value for name, value in losses.items()}

    def amplify(self, inputs: Tensor, maps: Maps, labels: Tensor) -> Amplified:
        """Eqs. 2 to 5. The labels matter only to CAM feedback."""
        assert self.sda is not None
        cam = class_activation(self, maps, labels) if self.sda.generator is None else None
        return self.sda(inputs, maps[-1], cam)

    def loss(self, inputs: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        """Figure 2 and Eq. 14. Each term is logged with its weight applied."""
        features = self.backbone(inputs)
        if self.sda is None and self.polar_head is None:
            return self.classify([features], data_samples)

        losses, terms = {}, {}
        if self.sda is not None:
            inputs, feedback, grid = self.amplify(inputs, features, targets(data_samples))
            losses["warp_px"] = displacement(grid)
            if self.sda.generator is not None:
                terms["reg"] = regularization_loss(feedback, self.reg_relative)

        details = self.backbone(inputs)
        passes = [features, details] if self.classify_warped else [features]
        losses |= self.classify(passes, data_samples)
        if self.polar_head is not None:
            terms.update(self.polar_head.loss(details[-1], inputs))
        source = details[-1].detach() if self.gat_detached else details[-1]
        terms["gat"] = transfer_loss(source, features[-1], self.gat_scaled)

        # A term of weight 0 stays in the sum, since DDP wants a gradient for every parameter.
        return losses | {f"loss_{name}": self.loss_weights[name] * terms[name] for name in terms}

    def evidence(self, inputs: Tensor, label: int) -> dict[str, Any]:
        """Figures 5 and 6 of one image, under the names of ``inference.evidence.Evidence``."""
        if not hasattr(self.head, "fc"):
            return {}
        maps, labels = self.backbone(inputs), torch.tensor([label], device=inputs.device)
        found: dict[str, Any] = {"cam": class_activation(self, maps, labels)[0].cpu().numpy()}
        if self.sda is not None:
            inputs, feedback, grid = self.amplify(inputs, maps, labels)
            found |= {"feedback": feedback[0].cpu().numpy(), "grid": grid[0].cpu().numpy()}
            found["moved"] = float(displacement(grid))
        if self.polar_head is not None:
            details = self.backbone(inputs)[-1]
            anchor, selected = find_pattern(details, inputs, self.polar_head.strength)
            found["selected"] = selected[0].unflatten(0, details.shape[2:]).cpu().numpy()
            found["anchor"] = divmod(int(anchor), details.shape[3])[::-1]
        return found
