"""Weights from the Hugging Face hub."""

from http.client import responses
from pathlib import Path

from gaeor_mm.errors import DownloadError

FILES = ("model.safetensors", "pytorch_model.bin")
# The commits that our defaults are taken at. Any other name is taken at its main branch.
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/vit-base-patch16-224-in21k": "b4569560a39a0f1af58e3ddaf17facf20ab919b0",
    "microsoft/swin-tiny-patch4-window7-224": "d00d478bfaf1f417d34a1186673ad4b4be264c51",
    "timm/convnext_atto.d2_in1k": "435c0a8d02d5b872e90c8cde36887465982cb399",
    "timm/convnext_tiny.fb_in22k": "342f2588bb2ea79d793d0712c9be16ec6ae0149a",
}


def _reason(error: BaseException) -> str:
    """The hub's client reports a refusal as a lost connection, with the true cause chained."""
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"the hub answered {status} {responses.get(status, '')}".rstrip()
    if error.__cause__ is not None:
        return _reason(error.__cause__)
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def from_hub(name: str, option: str) -> Path:
    """The cached file of a model, fetched if need be. ``option`` says how to give one's own."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = REVISIONS.get(name)
    for file in FILES:
        if isinstance(cached := try_to_load_from_cache(name, file, revision=revision), str):
            return Path(cached)
    failures = []
    for file in FILES:
        try:
            return Path(hf_hub_download(name, file, revision=revision))
        except Exception as error:  # The hub's client raises those of its HTTP library too.
            failures.append(error)
    reasons = "; ".join(dict.fromkeys(map(_reason, failures)))
    raise DownloadError(
        f"{name}: the download failed: {reasons}. Fetch {' or '.join(FILES)} from "
        f"https://huggingface.co/{name}/tree/{revision or 'main'} and give it with {option}"
    ) from failures[0]
