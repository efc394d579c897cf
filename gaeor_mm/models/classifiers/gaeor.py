"""GAEor: the geometric attribute exploration network."""

from typing import Any

import torch
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from gaeor_mm.errors import InputError, listing
from gaeor_mm.models.activation import class_activation
from gaeor_mm.models.classifiers.sized import SizedClassifier
from gaeor_mm.models.heads.polar import find_pattern, projection_head
from gaeor_mm.models.losses.geometry import regularization_loss, transfer_loss
from gaeor_mm.models.necks.sda import Amplified, displacement
from gaeor_mm.models.targets import targets

# Eq. 14, where α = 0.3 is on REG, β = 0.5 on dis and ang, and γ = 0.5 on GAT. Each term is computed
# as a mean over images, so Eq. 1, which is a sum, is weighted by the paper's batch.
LOSS_WEIGHTS = {"cls": 16.0, "reg": 0.3, "dis": 0.5, "ang": 0.5, "gat": 0.5}
Maps = tuple[Tensor, ...]  # a backbone's outputs


@MODELS.register_module()
class GAEor(SizedClassifier):
    """The classifier of "Geometry-Guided Self-Supervision for Ultra-Fine-Grained Recognition with
    Limited Data". Only ``loss`` differs from ``ImageClassifier``, so prediction costs the same.

    Args:
        sda: The warp, an ``SDANeck``. Without it the details are those of the plain image.
        polar_head: The geometric task, a ``PolarHead``. Without this and ``sda``, the model is
            the baseline.
        loss_weights: Changes to the weights of ``cls``, ``reg``, ``dis``, ``ang`` and ``gat``.
            ``cls`` weighs all the head's terms. Any further term of the polar head has weight 1,
            unless it is named here.
        projected: Make the details T a projection of the second pass's map, not that map itself.
        shared_masks: Drop the same paths in both passes, so that Eq. 13 doesn't measure chance.
        classify_warped: Average Eq. 1 over both passes. That is how it reaches the generator.
        gat_scaled: Divide Eq. 13 by √C. Otherwise it can make all images' features alike.
        gat_detached: Not the paper's: let Eq. 13 move the classification branch only.
        reg_relative: Not the paper's: take Eq. 3 of the feedback map over its peak.
        **kwargs: As for ``ImageClassifier``. The backbone's last output must be a map.
    """

    def __init__(
        self,
        sda: dict[str, Any] | None = None,
        polar_head: dict[str, Any] | None = None,
        loss_weights: dict[str, float] | None = None,
        projected: bool = True,
        shared_masks: bool = True,
        classify_warped: bool = True,
        gat_scaled: bool = True,
        gat_detached: bool = False,
        reg_relative: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.loss_weights = {**LOSS_WEIGHTS, **(loss_weights or {})}
        width = {"in_channels": self.last_channels}
        self.sda = MODELS.build({**width, **sda}) if sda else None
        self.polar_head = MODELS.build({**width, **polar_head}) if polar_head else None
        self.projection_head: nn.Module = nn.Identity()
        self.rectify: nn.Module = nn.Identity()
        if projected and polar_head:
            self.projection_head = projection_head(self.last_channels)
            self.rectify = nn.ReLU()
        self.shared_masks = shared_masks
        self.classify_warped = classify_warped
        self.gat_scaled = gat_scaled
        self.gat_detached = gat_detached
        self.reg_relative = reg_relative

    def classify(self, passes: list[Maps], samples: list[DataSample]) -> dict[str, Tensor]:
        """Return Eq. 1 and any other term of the head, weighted, as the mean over the passes.

        The neck takes them as one batch, so that any statistics which it keeps fit them all.
        """
        pooled = self.neck(tuple(torch.cat(stage) for stage in zip(*passes)))
        by_pass = zip(*(output.chunk(len(passes)) for output in pooled))
        each = [self.head.loss(own, samples) for own in by_pass]
        losses = dict(each[0])  # What is only logged, such as accuracy, is the first pass's.
        for name in losses:
            if "loss" in name:
                mean = torch.stack([own[name] for own in each]).mean()
                losses[name] = self.loss_weights["cls"] * mean
        return {"loss_cls" if name == "loss" else name: value for name, value in losses.items()}

    def amplify(self, inputs: Tensor, maps: Maps, labels: Tensor) -> Amplified:
        """Return the warp of Eqs. 2 to 5. The labels matter only to CAM feedback."""
        assert self.sda is not None
        cam = class_activation(self, maps, labels) if self.sda.generator is None else None
        return self.sda(inputs, maps[-1], cam)

    def first_pass(self, inputs: Tensor) -> Maps:
        """Return the maps F, and put back the random numbers if a second pass is to share them."""
        if self.sda is None or not self.shared_masks:
            return self.backbone(inputs)
        devices = [] if inputs.is_cpu else [inputs.device]
        with torch.random.fork_rng(devices, device_type=inputs.device.type):
            return self.backbone(inputs)

    def loss(self, inputs: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        """Return the terms of Figure 2 and Eq. 14, each with its weight applied."""
        features = self.first_pass(inputs)
        if self.sda is None and self.polar_head is None:
            return self.classify([features], data_samples)
        if features[-1].ndim != 4:
            raise InputError(
                f"GAEor needs a (B, C, H, W) map from its backbone, not {tuple(features[-1].shape)}"
            )

        losses = {}
        terms = {}
        if self.sda is not None:
            inputs, feedback, grid = self.amplify(inputs, features, targets(data_samples))
            losses["warp_px"] = displacement(grid)
            if self.sda.generator is not None:
                terms["reg"] = regularization_loss(feedback, self.reg_relative)

        passes = [features]
        if self.sda is not None or not self.shared_masks:  # Otherwise it would repeat the first.
            passes.append(self.backbone(inputs))
        losses |= self.classify(passes if self.classify_warped else [features], data_samples)
        details = self.projection_head(passes[-1][-1])
        if self.polar_head is not None:
            terms |= self.polar_head.loss(self.rectify(details), inputs)
        source = details.detach() if self.gat_detached else details
        terms["gat"] = transfer_loss(source, features[-1], self.gat_scaled)
        return losses | self.weighted(terms)

    def weighted(self, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return Eq. 14's terms. One of weight 0 stays, as DDP wants every parameter's gradient."""
        known = LOSS_WEIGHTS | terms
        if unknown := [name for name in self.loss_weights if name not in known]:
            raise InputError(f"loss_weights takes {listing(known, 12)}, not {listing(unknown)}")
        return {f"loss_{name}": self.loss_weights.get(name, 1) * terms[name] for name in terms}

    def evidence(self, inputs: Tensor, label: int) -> dict[str, Any]:
        """Return Figures 5 and 6 of one image, under the names of ``Evidence``'s fields."""
        if not hasattr(self.head, "fc"):
            return {}
        maps, labels = self.backbone(inputs), torch.tensor([label], device=inputs.device)
        found: dict[str, Any] = {"cam": class_activation(self, maps, labels)[0].cpu().numpy()}
        if self.sda is not None:
            inputs, feedback, grid = self.amplify(inputs, maps, labels)
            found |= {"feedback": feedback[0].cpu().numpy(), "grid": grid[0].cpu().numpy()}
            found["moved"] = float(displacement(grid))
        if self.polar_head is not None:
            details = self.rectify(self.projection_head(self.backbone(inputs)[-1]))
            anchor, selected = find_pattern(details, inputs, self.polar_head.strength)
            found["selected"] = selected[0].unflatten(0, details.shape[2:]).cpu().numpy()
            found["anchor"] = divmod(int(anchor), details.shape[3])[::-1]
        return found
