"""What a model file says about its model. Reading it needs neither PyTorch nor MMPretrain."""

import base64
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from gaeor_mm.collection.criteria import Criteria
from gaeor_mm.errors import InputError
from gaeor_mm.evaluation.answers import Calibration
from gaeor_mm.evaluation.scores import OUT_OF_FOLD
from gaeor_mm.scans.learned import Learned
from gaeor_mm.scans.preprocess import Preprocess
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.migrations import FORMAT, migrated

KEY = "gaeor_mm"  # of the card's JSON, in a file's metadata
ConfigDict = dict[str, Any]  # an MMEngine config, in plain values


@dataclass(frozen=True, eq=False)
class ModelCard:
    """All that a model file holds beside its tensors."""

    classes: tuple[str, ...]
    model: ConfigDict  # the architecture, with its ``data_preprocessor``
    pipeline: list[ConfigDict]  # from a file to the network's input; ``LoadScan`` is first
    made_by: str = "train"  # or "fit", "add" or "edit"
    release: str = ""  # of gaeor_mm that fitted it, if that is known
    pretrained: tuple[str, ...] = ()  # where a frozen backbone's weights came from, likewise
    tuned_on: Learned = field(default_factory=Learned)  # the pictures that changed the backbone
    fitted_on: Learned = field(default_factory=Learned)  # those that the head was solved from
    out_of_fold: np.ndarray = field(default_factory=lambda: np.empty(0, OUT_OF_FOLD))
    fold_notes: tuple[str, ...] = ()  # what must be said beside the cross-validated score
    calibration: Calibration | None = None
    unfamiliar_below: float | None = None  # a top logit under this resembles no known class
    criteria: Criteria | None = None  # for verdicts and trust; a file of format 2 has none

    @property
    def is_collection(self) -> bool:
        """Whether the model's head was solved from a gallery, which its file keeps."""
        return bool(len(self.out_of_fold))

    @cached_property
    def pictures(self) -> np.ndarray:
        """A row of ``out_of_fold`` for each fitted picture, which gives its label."""
        return self.out_of_fold[np.unique(self.out_of_fold["image"], return_index=True)[1]]

    @property
    def within_sheets(self) -> bool:
        """Whether its cross-validation held out single leaves, as most classes had one picture."""
        return len(self.out_of_fold) > len(self.pictures)

    @cached_property
    def trained_on(self) -> Learned:
        """All the pictures that the model learned."""
        return self.tuned_on | self.fitted_on

    def steps(self, cache: bool = False) -> list[ConfigDict]:
        """Return the pipeline to build, with JSON's lists as the tuples that transforms want."""
        load, *rest = (
            {key: tuple(value) if isinstance(value, list) else value for key, value in step.items()}
            for step in self.pipeline
        )
        return [{**load, "cache": cache}, *rest]

    @cached_property
    def preprocess(self) -> Preprocess:
        return Preprocess.from_pipeline(self.steps())

    def to_json(self) -> str:
        plain = ("classes", "model", "pipeline", "made_by", "release", "pretrained")
        data = {"format": FORMAT, **{name: getattr(self, name) for name in plain}}
        data |= {"fold_notes": self.fold_notes, "unfamiliar_below": self.unfamiliar_below}
        data |= {name: getattr(self, name).to_json() for name in ("tuned_on", "fitted_on")}
        data["calibration"] = self.calibration and self.calibration._asdict()
        data["criteria"] = self.criteria and self.criteria._asdict()
        return json.dumps(
            {**data, "out_of_fold": base64.b64encode(self.out_of_fold.tobytes()).decode()}
        )

    @classmethod
    def _from_data(cls, data: dict[str, Any]) -> "ModelCard":
        floor = data["unfamiliar_below"]
        calibration = data["calibration"]
        card = cls(
            classes=tuple(map(str, data["classes"])),
            model=data["model"],
            pipeline=data["pipeline"],
            made_by=data["made_by"],
            release=str(data["release"]),
            pretrained=tuple(map(str, data["pretrained"])),
            tuned_on=Learned.from_json(data["tuned_on"]),
            fitted_on=Learned.from_json(data["fitted_on"]),
            out_of_fold=np.frombuffer(base64.b64decode(data["out_of_fold"]), OUT_OF_FOLD),
            fold_notes=tuple(map(str, data["fold_notes"])),
            calibration=calibration and Calibration(**calibration),
            unfamiliar_below=floor,
            criteria=data["criteria"] and Criteria.from_json(data["criteria"]),
        )
        if card.model["head"]["num_classes"] != len(card.classes):
            raise ValueError("the head's size is not the number of classes")
        if card.pipeline[0]["type"] != "LoadScan":
            raise ValueError("the pipeline does not start with LoadScan")
        if not np.isfinite([floor or 0, *(card.calibration or ())]).all():
            raise ValueError("the calibration is not finite")
        named = np.append(card.out_of_fold["label"], card.out_of_fold["predicted"])
        pictures = len(card.fitted_on.fingerprints)
        if card.pictures["image"].tolist() != list(range(pictures)) or any(
            named >= len(card.classes)
        ):
            raise ValueError("the cross-validation is not of its pictures and classes")
        if pictures and not all(type(width) is int for width in card.model["neck"]["widths"]):
            raise ValueError("the blocks' widths are not numbers")
        return card

    @classmethod
    def from_json(cls, text: str | None, path: PathLike) -> "ModelCard":
        if text is None:
            raise InputError(f"{path}: is not a gaeor_mm model: it has no class names or config")
        try:
            data = json.loads(text)
            if data["format"] > FORMAT:
                raise InputError(
                    f"{path}: has format {data['format']}, and this gaeor_mm reads up to "
                    f"{FORMAT}; upgrade gaeor_mm"
                )
            return cls._from_data(migrated(data))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}: its description is damaged: {error!r}") from error


def card_in(path: Path) -> ModelCard | None:
    """Return the card of a safetensors file, or None if the file is not a sound model of ours."""
    try:
        with safe_open(path, "numpy") as file:
            return ModelCard.from_json((file.metadata() or {}).get(KEY), path)
    except (SafetensorError, InputError, OSError):
        return None
