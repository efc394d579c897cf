"""The commands that use a finished model: predict, verify, report, explain, serve and export."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from gaeor_mm import apis
from gaeor_mm.cli.arguments import CHOICES, add_command, choices
from gaeor_mm.cli.printing import print_failures, print_notes, print_reading, print_result

if TYPE_CHECKING:
    from gaeor_mm.cli.arguments import Commands
    from gaeor_mm.inference.predictions import Prediction


def _line(item: Prediction) -> str:
    name = f"{item.path}, leaf {item.leaf}" if item.leaf else item.group or item.path
    guesses = ", ".join(f"{label} {p:.1%}" for label, p in zip(item.labels, item.probabilities))
    if item.unfamiliar:
        guesses = f"resembles no known class; the nearest are {guesses}"
    if item.trained_on:
        return f"{name}: {guesses} (the model trained on it)"
    remarks = [f"{item.trust} trust"] if item.trust != "unknown" else []
    remarks += [f"from {len(item.leaves)} leaves"] if len(item.leaves) > 1 else []
    remarks += [f"left out {item.left_out}"] if item.left_out else []
    remarks += [item.reason] if item.reason and not item.unfamiliar else []
    return f"{name}: {guesses}" + (f" ({'; '.join(remarks)})" if remarks else "")


def predict(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from gaeor_mm.apis.predicting import require_predictions_output

    out = args.out and require_predictions_output(args.out, [args.model, *args.paths])
    options = args.top_k, args.batch_size, args.device, args.by
    found, failed = apis.predict(args.model, args.paths, *options, **choices(args)), False
    print_reading(found.read, found.notes)

    def naming_failures() -> Iterator[Prediction]:
        nonlocal failed
        for item in found:
            if item.error is not None:
                failed = True
                tqdm.write(f"gaeor: {item.error}", sys.stderr)
            yield item

    if out:
        count = apis.write_predictions(naming_failures(), out)
        print(
            f"Wrote {count} predictions to {out}" if count else f"No prediction, so {out} is empty"
        )
    else:
        for item in naming_failures():
            if item.error is None:
                tqdm.write(_line(item))
    return int(failed)


def verify(args: argparse.Namespace) -> int:
    found = apis.verify(args.model, args.data, args.out, args.by, args.device, **choices(args))
    print_reading(found.read, found.notes)
    counts = Counter(item.verdict for item in found.verdicts)
    print(", ".join(f"{counts[name]} {name}" for name in ("match", "mismatch", "unsure", "mixed")))
    print(f"The verdicts are in {args.out}")
    return print_failures([item.error for item in found.verdicts if item.error])


def report(args: argparse.Namespace) -> None:
    print_result(
        apis.report(args.model, args.data, args.out, args.strict, args.device, **choices(args))
    )
    print(f"The report is in {args.out}")


def explain(args: argparse.Namespace) -> int:
    results = apis.explain(args.model, args.paths, args.out, args.device)
    print_notes(results.notes)
    for item in results:
        if item.error is None:
            print(f"{item.path}: {item.figure}")
    return print_failures([item.error for item in results if item.error])


def serve(args: argparse.Namespace) -> None:
    def announce(address: str) -> None:
        print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
        has_secret = urlsplit(address).path != "/"
        if has_secret and sys.stdout.isatty():
            import segno

            print("Or point a phone's camera at this. Whoever has the address can use the page.")
            segno.make_qr(address).terminal(compact=True)

    options = args.host, args.port, args.device, announce, args.examples
    apis.serve(args.model, *options, **choices(args))


def export(args: argparse.Namespace) -> None:
    result = apis.export(args.model, args.out, args.int8)
    print(f"Under ONNX Runtime its logits differ by {result['error']:.3%} of their spread.")
    print(f"The model is in {result['model']}")


def add_commands(commands: Commands) -> None:
    images = ("model", "paths", "--device")
    labelled = ("model", "data", "--device", *CHOICES)

    own = add_command(commands, predict, "name the class of each image", *images, "--group-column")
    own(
        "--out", metavar="FILE", help="write a .csv, .tsv or .xlsx table, or an .html picture sheet"
    )
    own("--by", choices=["leaf", "image", "group"], default="image", help="what gets an answer")
    own("--top-k", type=int, default=3, metavar="K", help="classes for each (default: 3)")
    own("--batch-size", type=int, metavar="N", help="leaves at a time (default: by device)")

    own = add_command(commands, verify, "judge each image against its claimed name", *labelled)
    own("--out", required=True, metavar="FILE", help="a .csv, .tsv or .xlsx table")
    own("--by", choices=["leaf", "image", "group"], default="image", help="what gets a verdict")

    own = add_command(commands, report, "score a model, as a page", *labelled, "--strict")
    own("--out", required=True, metavar="FILE.html")

    own = add_command(commands, explain, "draw what the model looked at", *images)
    own("--out", required=True, metavar="DIR")

    own = add_command(commands, serve, "a page that names photos", "model", "--device", *CHOICES)
    own("--examples", metavar="DATA", help="show known leaves from these class folders or table")
    own("--host", default="127.0.0.1", help="0.0.0.0 opens it to your network, under a secret")
    own("--port", type=int, default=7860)

    own = add_command(commands, export, "convert a model to ONNX", "model")
    own("--out", required=True, metavar="FILE.onnx")
    own("--int8", action="store_true", help="quantise it, for speed on a CPU")
