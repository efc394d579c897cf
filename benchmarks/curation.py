"""How well strangers, false claims and swapped labels are caught, and how true a probability is.

Each figure is a mean over seeded draws. A set with no test split has each fold held out in turn.
"""

import argparse
from collections import defaultdict
from statistics import fmean

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.leaf_sets import SETS, Fitted, add_options, features_of, in_test_split
from benchmarks.tables import print_table
from gaeor_mm.collection.audit import suspects
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.validation import cross_validate
from gaeor_mm.evaluation.answers import Answer, likely_set, verdict
from gaeor_mm.evaluation.scores import Outcome, outcome, summarise
from gaeor_mm.utils.memory import reuse_freed_memory

Figures = dict[str, float]


def answers(model: Fitted, test: Gallery, size: int) -> list[tuple[Answer, str]]:
    """For each ``size`` test images of a class, pooled."""
    members = defaultdict(list)
    for image, sample in enumerate(test.samples):
        members[sample.label].append(image)
    return [
        (found, label)
        for label, images in members.items()
        for start in range(0, len(images) - size + 1, size)
        if (found := model.answer(test, images[start : start + size]))
    ]


def strangers(train: Gallery, test: Gallery, rng: np.random.Generator) -> Figures:
    """With a quarter of the classes withheld from the fit."""
    withheld = set(rng.permutation(train.classes)[: len(train.classes) // 4])
    model, figures = Fitted(train.select([s.label not in withheld for s in train.samples])), {}
    for size, name in ((1, "one leaf"), (3, "three pooled")):
        found = answers(model, test, size)
        known, unknown = (
            [a for a, label in found if (label in withheld) == out] for out in (False, True)
        )
        if known and unknown:
            tops = ([np.max(np.asarray(a.similarities)) for a in part] for part in (known, unknown))
            figures[f"Strangers, AUROC: {name}"] = (
                mannwhitneyu(*tops)[0] / len(known) / len(unknown)
            )
        if size == 1:
            figures["Strangers flagged, %"] = 100 * np.mean([bool(a.unfamiliar) for a in unknown])
            figures["Known leaves flagged, %"] = 100 * np.mean([bool(a.unfamiliar) for a in known])
            sure = [a.probabilities.max() > 0.9 for a in unknown]
            figures["Strangers above 0.9, %"] = 100 * np.mean(sure)
    return figures


def claims(model: Fitted, found: list[tuple[Answer, str]]) -> Figures:
    """Each image claimed as its own class, and falsely as every other."""
    own = np.array([[name == label for name in model.classes] for _, label in found])
    stated = np.array([said.probabilities for said, _ in found])
    verdicts = np.array(
        [
            [verdict(p, p == row.max(), bool(said.unfamiliar), model.calibration) for p in row]
            for row, (said, _) in zip(stated, found)
        ]
    )
    passing = stated[~own] >= np.quantile(stated[own], 0.3)
    return {
        "False claims that pass where 70% of true ones do, %": 100 * passing.mean(),
        "True claims called a match, %": 100 * (verdicts[own] == "match").mean(),
        "True claims called a mismatch, %": 100 * (verdicts[own] == "mismatch").mean(),
        "False claims called a match, %": 100 * (verdicts[~own] == "match").mean(),
        "False claims called a mismatch, %": 100 * (verdicts[~own] == "mismatch").mean(),
    }


def swaps(features: Gallery, rng: np.random.Generator) -> Figures:
    count, samples = len(features.samples), list(features.samples)
    swapped = set()
    for place in rng.permutation(count)[: round(count / 20)]:
        others = [name for name in features.classes if name != samples[place].label]
        samples[place] = samples[place]._replace(label=str(rng.choice(others)))
        swapped.add(samples[place].path)
    changed = features.relabel(samples)
    top = {
        found.sample.path for found in suspects(changed, cross_validate(changed)[0])[: count // 10]
    }
    return {
        "Swapped labels in the top tenth of suspects, %": 100 * len(top & swapped) / len(swapped)
    }


def study(features: Gallery, draws: int) -> Figures:
    given, fold = in_test_split(features), features.folds.fold
    splits = [given] if given.any() else [fold == number for number in range(fold.max() + 1)]
    figures, covered, sizes = [], [], []
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    for tested in splits:
        model, test = Fitted(features.select(~tested)), features.select(tested)
        found = {size: answers(model, test, size) for size in (1, 3)}
        figures.append(claims(model, found[1]))
        for size, name in ((1, "one leaf"), (3, "three pooled")):
            outcomes[name] += [
                outcome(a.probabilities, model.classes.index(c)) for a, c in found[size]
            ]
        for said, label in found[1]:
            likely = likely_set(said.probabilities, model.calibration)
            covered.append(model.classes.index(label) in likely)
            sizes.append(len(likely))
    for draw in range(draws):
        rng, tested = np.random.default_rng(draw), splits[draw % len(splits)]
        figures.append(strangers(features.select(~tested), features.select(tested), rng))
        figures.append(swaps(features, rng))
    for name, own in outcomes.items():
        if own:
            scores = summarise(own)
            figures.append(
                {f"Top-1: {name}": scores["top1"], f"Calibration error: {name}": scores["ece"]}
            )
    figures.append(
        {"Truth within the 90% set, %": 100 * fmean(covered), "Its mean size": fmean(sizes)}
    )
    names = dict.fromkeys(name for own in figures for name in own)
    return {name: float(np.mean([own[name] for own in figures if name in own])) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--draws", type=int, default=8)
    args = parser.parse_args()
    reuse_freed_memory()
    columns = {
        name: study(features_of(args.data / SETS[name], True), args.draws)
        for name in reversed(SETS)
    }
    rows = [["", *columns]]
    for name in next(iter(columns.values())):
        digits = 3 if "AUROC" in name or "error" in name else 1
        rows.append(
            [name, *(f"{c[name]:.{digits}f}" if name in c else "" for c in columns.values())]
        )
    print_table(rows)


if __name__ == "__main__":
    main()
