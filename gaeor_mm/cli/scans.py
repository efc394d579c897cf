"""The commands that need no config: check, fit, predict, report, explain and export."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from gaeor_mm import apis
from gaeor_mm.cli.printing import print_notes, print_score
from gaeor_mm.utils.files import require_output


def check(args: argparse.Namespace) -> int:
    findings = apis.check(args.data)
    catalog, counts = findings.catalog, findings.counts()
    splits = [split for split in ("train", "val", "test") if catalog.split(split)]
    rows = [("Class", splits), *((name, [n[s] for s in splits]) for name, n in counts.items())]
    rows.append((f"{len(counts)} classes", [len(catalog.split(split)) for split in splits]))
    width = max(len(name) for name, _ in rows)
    for name, cells in rows:
        print(name.ljust(width), *(f"{cell:>7}" for cell in cells))
    if catalog.seeded:
        print("The data gives no split; this is the seeded one that fit and train will use.")
    faults = findings.unreadable + findings.problems
    for kind, lines in (("note", findings.remarks()), ("problem", faults)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"Problems: {len(faults)}." if faults else "No problems found.")
    return 1 if faults else 0


def fit(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in ("base", "backbone", "weights", "views")}
    result = apis.fit(args.data, args.out, **options, strict=args.strict, device=args.device)
    print_notes(result["notes"])
    if "split" in result:
        print(f"The data gives no split; the seeded one is in {result['split']}")
    print_score(result)
    print(f"The model is in {result['model']}")


def predict(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    out = args.out and require_output(args.out, (".csv", ".tsv"), args.model, *args.paths)
    failures = []

    def naming_failures(predictions: Iterable[Any]) -> Iterator[Any]:
        for item in predictions:
            if item.error is None:
                yield item
            else:
                failures.append(item.path)
                tqdm.write(f"gaeor: {item.error}", sys.stderr)

    found = apis.predict(args.model, args.paths, args.top_k, args.batch_size, args.device)
    if out:
        count = apis.write_predictions(naming_failures(found), out)
        print(f"Wrote {count} predictions to {out}" if count else f"Nothing to write to {out}")
    else:
        for item in naming_failures(found):
            guesses = ", ".join(f"{n} {p:.1%}" for n, p in zip(item.labels, item.probabilities))
            flag = " (resembles no known class)" if item.unfamiliar else ""
            tqdm.write(f"{item.path}: {guesses}{flag}")
    return 1 if failures else 0


def report(args: argparse.Namespace) -> None:
    result = apis.report(args.model, args.data, args.out, args.strict, args.device)
    print_notes(result["notes"])
    print_score(result)
    print(f"The report is in {args.out}")


def explain(args: argparse.Namespace) -> int:
    results = apis.explain(args.model, args.paths, args.out, args.device)
    for item in results:
        if item.error is None:
            print(f"{item.path}: {item.figure}")
    failures = [item.error for item in results if item.error is not None]
    print_notes(failures, "gaeor")
    return 1 if failures else 0


def export(args: argparse.Namespace) -> None:
    result = apis.export(args.model, args.out, args.int8)
    print(f"Under ONNX Runtime its logits differ by {result['error']:.3%} of their spread.")
    print(f"The model is in {result['model']}")


_SHARED: dict[str, dict[str, Any]] = {
    "data": {"metavar": "DATA", "help": "class folders, a UFG folder, or a CSV or TSV table"},
    "model": {"metavar": "MODEL", "help": "a model file"},
    "paths": {"metavar": "PATH", "nargs": "+", "help": "images, and folders of them"},
    "--device": {"help": "such as cpu or cuda:1 (default: a GPU if there is one)"},
    "--strict": {
        "action": argparse.BooleanOptionalAction,
        "default": True,
        "help": "stop at the problems that `gaeor check` finds",
    },
}


def add_commands(commands: Any) -> None:
    def command(run: Any, summary: str, *shared: str) -> Any:
        parser = commands.add_parser(run.__name__, help=summary, description=summary)
        parser.set_defaults(run=run)
        for name in shared:
            parser.add_argument(name, **_SHARED[name])
        return parser.add_argument

    command(check, "show what the data holds, and what is wrong with it", "data")

    add = command(fit, "make a model in minutes, in closed form", "data", "--strict", "--device")
    add("--out", required=True, metavar="MODEL", help="the .safetensors file to write")
    add("--base", metavar="MODEL", help="use this model's backbone")
    backbones = ["convnext+dinov2", "convnext", "dinov2", "swint"]
    add("--backbone", choices=backbones, help="default: that of --weights, or else the first")
    add("--weights", action="append", metavar="FILE", help="in place of a download; one a network")
    add("--views", type=int, metavar="N", help="turned and flipped views of an image, 1 to 8")

    add = command(predict, "name the class of each image", "model", "paths", "--device")
    add("--out", metavar="FILE.csv", help="write a table instead of printing")
    add("--top-k", type=int, default=3, metavar="K", help="classes for each image (default: 3)")
    add("--batch-size", type=int, default=8, metavar="N")

    add = command(report, "score a model, as a page", "model", "data", "--strict", "--device")
    add("--out", required=True, metavar="FILE.html")

    add = command(explain, "draw what the model looked at", "model", "paths", "--device")
    add("--out", required=True, metavar="DIR")

    add = command(export, "convert a model to ONNX", "model")
    add("--out", required=True, metavar="FILE.onnx")
    add("--int8", action="store_true", help="quantise it, for speed on a CPU")
