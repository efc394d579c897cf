"""One run of a study, in a process of its own, so that the code which it loads can be noted.

Usage: python -m benchmarks.worker CONFIG DATA FOLDER [K=V ...]
"""

import json
import os
import sys
import time
from pathlib import Path

import psutil

from benchmarks.provenance import loaded_code
from gaeor_mm import apis
from gaeor_mm.cli.main import main as gaeor
from gaeor_mm.cli.runs import parse_options
from gaeor_mm.errors import InputError
from gaeor_mm.scans.layouts.table import write_split
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.scans.splitting import with_split
from gaeor_mm.scans.tables import write_table
from gaeor_mm.utils.files import write_text

FIT = "fit"  # in place of a config
CODE = "code.json"


def fit(data: Path, folder: Path, options: list[str]) -> None:
    """Fit to the images that a config would train on, and predict those that would score it."""
    catalog = with_split(read_catalog(data))
    tested = catalog.split(catalog.scored_split)
    if not tested:
        raise InputError(f"{data}: has no test images")
    for name in ("learned.csv", "model.safetensors", "outcomes.csv"):  # of earlier code
        (folder / name).unlink(missing_ok=True)
    write_split(folder / "learned.csv", (s._replace(split="") for s in catalog.training))
    apis.fit(folder / "learned.csv", folder / "model.safetensors", **parse_options(options))  # type: ignore[arg-type]
    found = apis.predict(folder / "model.safetensors", [sample.path for sample in tested])
    rows = (
        [sample.path, item.labels[0] if item.labels else "", sample.label]
        for sample, item in zip(tested, found, strict=True)
    )
    write_table(folder / "outcomes.csv", ["path", "label", "truth"], rows)


def main(config: str, data: str, folder: str, *options: str) -> int:
    began = min(time.time(), psutil.Process().create_time() + 1)  # It is known to a second.
    packages = ["gaeor_mm"]

    def note_code() -> None:
        if os.environ.get("RANK", "0") == "0":
            write_text(Path(folder, CODE), json.dumps(loaded_code(packages, began)))

    if config == FIT:
        fit(Path(data), Path(folder), list(options))
        note_code()
        return 0
    imports = apis.load_config(config).get("custom_imports", {}).get("imports", [])
    packages += [imports] if isinstance(imports, str) else imports
    note_code()  # for a run that is cut short, and would resume
    launcher = "pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none"
    place = ["--data", data, "--work-dir", folder, "--launcher", launcher, "--resume"]
    status = gaeor(["train", config, *place, "--cfg-options", *options])
    note_code()
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except InputError as error:
        sys.exit(f"error: {error}")
