"""What a model file says about its model. Reading it needs neither PyTorch nor MMPretrain."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any

from gaeor_mm.errors import InputError
from gaeor_mm.scans.images import DIGEST_BYTES
from gaeor_mm.utils.files import PathLike

FORMAT = 1
KEY = "gaeor_mm"  # of the card's JSON, in a file's metadata


@dataclass(frozen=True)
class ModelCard:
    classes: tuple[str, ...]
    model: dict[str, Any]  # the architecture's config, with its ``data_preprocessor``
    pipeline: list[dict[str, Any]]  # from a file to the network's input; ``LoadScan`` is first
    trained_on: frozenset[bytes] = frozenset()  # image digests, to keep them out of any score
    unfamiliar_below: float | None = None  # a top logit under this resembles no known class

    def steps(self, cache: bool = False) -> list[dict[str, Any]]:
        """The pipeline to build. JSON has turned sizes into lists, which some transforms refuse."""
        load, *rest = (
            {key: tuple(value) if isinstance(value, list) else value for key, value in step.items()}
            for step in self.pipeline
        )
        return [{**load, "cache": cache}, *rest]

    def to_json(self) -> str:
        digests = b"".join(sorted(self.trained_on)).hex()
        return json.dumps({"format": FORMAT, **asdict(self), "trained_on": digests})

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
            digests = bytes.fromhex(data["trained_on"])
            starts = range(0, len(digests), DIGEST_BYTES)
            data["trained_on"] = frozenset(digests[at : at + DIGEST_BYTES] for at in starts)
            data["classes"] = tuple(map(str, data["classes"]))
            card = cls(**{field.name: data[field.name] for field in fields(cls)})
            if card.model["head"]["num_classes"] != len(card.classes):
                raise ValueError("the head's size is not the number of classes")
            if card.pipeline[0]["type"] != "LoadScan":
                raise ValueError("the pipeline does not start with LoadScan")
            return card
        except InputError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path}: its description is damaged: {error!r}") from error
