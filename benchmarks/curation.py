"""How often each verdict and each word of trust is wrong, for the mistakes that users make.

A set with no test split has each fold held out in turn. A stranger is a test leaf of a class that
was withheld from the fit, claimed under the name that it most resembles.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from benchmarks.conditions import CONDITIONS, changed
from benchmarks.leaf_sets import SETS, Fitted, add_options, features_of, in_test_split
from benchmarks.study import paired_interval
from benchmarks.tables import print_table
from gaeor_mm.collection.audit import class_similarities, look_alikes, suspects
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.head import Head
from gaeor_mm.evaluation.answers import likely_set
from gaeor_mm.utils.memory import reuse_freed_memory

Tally = dict[str, list[float]]  # for each row of the table, the cases whose mean it shows
ALL_SETS = {**SETS, "rice5": "rice5"}
ORDER = ("grapevine", "leaves40", "coca", "rice5", "soylocal66", "soyglobal83")
WITHHELD = 5  # parts of the classes
GAIN = "Top-1 gained by the relit copies"
CLASSES = "The class of each, for its interval"
SIZES = {1: "one leaf", 3: "three"}


def lots(test: Gallery, size: int) -> Iterator[tuple[np.ndarray, str]]:
    """Yield the rows of each ``size`` test leaves of a class, of one plant if that is known."""
    members = defaultdict(list)
    for row, image in enumerate(test.images.tolist()):
        members[test.samples[image].label, test.samples[image].group].append(row)
    for (name, _), own in members.items():
        rows = np.array(own)
        for start in range(0, len(rows) - size + 1, size):
            yield rows[start : start + size], name


def verdict(model: Fitted, test: Gallery, rows: np.ndarray, claim: str | None = None) -> str:
    """Judge some leaves under a name, which by default is the one that they most resemble."""
    outputs = model.head.outputs(test.vectors[torch.from_numpy(rows)])
    label = model.classes.index(claim) if claim else int(outputs.logits.mean(axis=0).argmax())
    return model.judge.judge(outputs, test.qualities[rows], label).verdict


def known_leaves(model: Fitted, test: Gallery, rng: np.random.Generator, tally: Tally) -> None:
    for size, words in SIZES.items():
        assert model.head.criteria is not None
        for rows, name in lots(test, size):
            said = model.head.answer(test.vectors[rows])
            right = model.classes[said.probabilities.argmax()] == name
            found = verdict(model, test, rows, name)
            other = str(rng.choice([own for own in model.classes if own != name]))
            tally[f"Top-1: {words}"].append(right)
            tally[f"True names that get `match`: {words}"].append(found == "match")
            tally[f"… as `fit` foretold: {words}"].append(model.head.criteria.confirmed_from(size))
            if size > 1:
                tally["Pure plants of three called `mixed`"].append(found == "mixed")
                continue
            tally["True names that get `mismatch`"].append(found == "mismatch")
            wrong = verdict(model, test, rows, other)
            tally["Names of another known class that get `mismatch`"].append(wrong == "mismatch")
            trust, _ = model.judge.trust(
                model.head.outputs(test.vectors[rows]), test.qualities[rows]
            )
            tally[f"Answers of `{trust}` trust that are right"].append(right)
            tally["Answers that get `high`"].append(trust == "high")
            likely = likely_set(said.probabilities, model.calibration)
            tally["The truth is in the `likely_set`"].append(model.classes.index(name) in likely)
            tally["Known leaves flagged `unfamiliar`"].append(bool(said.unfamiliar))


def off_types(model: Fitted, test: Gallery, rng: np.random.Generator, tally: Tally) -> None:
    """Draw lots of 4 and of 20, pure or with a quarter from one other class."""
    labels = test.labels[test.images].numpy()
    members = [np.flatnonzero(labels == label) for label in range(len(test.classes))]
    for size in (4, 20):
        for label in rng.permutation(np.repeat(np.arange(len(members)), 200 // len(members) + 1)):
            own = rng.permutation(members[label])
            others = rng.permutation(members[rng.choice(np.delete(np.arange(len(members)), label))])
            name = test.classes[label]
            if len(own) >= size:
                pure = verdict(model, test, own[:size], name)
                tally[f"Pure lots of {size} called `mixed`"].append(pure == "mixed")
            if len(own) >= 3 * size // 4 and len(others) >= size // 4:
                found = verdict(model, test, np.r_[own[: 3 * size // 4], others[: size // 4]], name)
                tally[f"Lots of {size} with a quarter of off-types called `mixed`"].append(
                    found == "mixed"
                )
                tally[f"… and called `match`, of {size}"].append(found == "match")


def strangers(train: Gallery, test: Gallery, part: int, tally: Tally) -> None:
    withheld = set(train.classes[part::WITHHELD])
    model = Fitted(train.select([sample.label not in withheld for sample in train.samples]))
    for size, words in SIZES.items():
        for rows, name in lots(test, size):
            if name in withheld:
                found = verdict(model, test, rows)
                tally[f"Strangers that get `match`: {words}"].append(found == "match")
                if size == 1:
                    said = model.head.answer(test.vectors[rows])
                    tally["Strangers flagged `unfamiliar`"].append(bool(said.unfamiliar))


def auditing(gallery: Gallery, rng: np.random.Generator, draws: int, tally: Tally) -> None:
    """Audit data as it is, with 4% of its labels swapped, and with a class under two names."""
    head = Head().fit(gallery)
    found = suspects(gallery, head)
    tally["Strong suspects in rightly filed data"] += [own.strength == "strong" for own in found]
    pairs = look_alikes(gallery, head, class_similarities(head))
    same = {name for pair in pairs if pair.same for name in pair[:2]}
    tally["Classes called one with another"] += [name in same for name in gallery.classes]
    for _ in range(draws):
        samples = list(gallery.samples)
        swapped = rng.permutation(len(samples))[: round(len(samples) / 25)]
        for place in swapped:
            others = [name for name in gallery.classes if name != samples[place].label]
            samples[place] = samples[place]._replace(label=str(rng.choice(others)))
        planted = gallery.relabel(samples)
        strong = {
            s.sample.path for s in suspects(planted, Head().fit(planted)) if s.strength == "strong"
        }
        tally["Planted mislabels among the strong"] += [samples[n].path in strong for n in swapped]
        duplicate(gallery, rng, tally)


def duplicate(gallery: Gallery, rng: np.random.Generator, tally: Tally) -> None:
    """Give half of a class another name, and file a third of another class under a third."""
    labels = gallery.labels.numpy()
    if len(large := np.flatnonzero(np.bincount(labels) >= 4)) < 3:
        return
    halved, giver, taker = rng.choice(large, 3, replace=False)
    samples = list(gallery.samples)
    for label, parts, name in ((halved, 2, "twin"), (giver, 3, gallery.classes[taker])):
        places = rng.permutation(np.flatnonzero(labels == label))
        for place in places[: max(2, len(places) // parts)]:
            samples[place] = samples[place]._replace(label=name)
    planted = gallery.relabel(samples)
    head = Head().fit(planted)
    pairs = look_alikes(planted, head, class_similarities(head))
    names = [{pair.label, pair.other} for pair in pairs]
    twins, blurred = {"twin", gallery.classes[halved]}, {gallery.classes[n] for n in (giver, taker)}
    ranks = [names.index(own) if own in names else len(names) for own in (twins, blurred)]
    tally["Planted duplicates above a pair with a misfiled plant"].append(ranks[0] < ranks[1])
    tally["Planted duplicates called one"].append(twins in names and pairs[ranks[0]].same)


def relighting(
    model: Fitted, plain: Fitted, test: Gallery, conditions: Sequence[str], tally: Tally
) -> None:
    """Compare a model with the ``plain`` one that learned no relit copies."""
    hits = {"": model.hits(test) / 100, ", without relit copies": plain.hits(test) / 100}
    tally[GAIN] += np.subtract(*hits.values()).tolist()
    tally[CLASSES] += test.labels.tolist()
    kept = np.arange(0, len(test.samples), max(1, len(test.samples) // 130))
    for condition in conditions:
        other = changed(test.select(kept), condition)
        for (words, before), own in zip(hits.items(), (model, plain)):
            tally[f"Top-1 lost: {condition}{words}"] += (
                before[kept] - own.hits(other) / 100
            ).tolist()


def splits_of(gallery: Gallery) -> list[np.ndarray]:
    """Return the test split; or two halves, if they leave a lot of 20 to test; or the folds."""
    if (given := in_test_split(gallery)).any():
        return [given]
    fold = gallery.folds.fold
    if np.bincount(gallery.labels).min() >= 40:
        return [np.arange(len(fold)) % 2 == half for half in (0, 1)]
    return [fold == number for number in range(fold.max() + 1)]


def study(gallery: Gallery, draws: int, conditions: Sequence[str]) -> Tally:
    tally: Tally = defaultdict(list)
    rng = np.random.default_rng(0)
    splits = splits_of(gallery)
    for part in range(WITHHELD):
        tested = splits[part % len(splits)]
        strangers(gallery.select(~tested), gallery.select(tested), part, tally)
    for tested in splits:
        model = Fitted(gallery.select(~tested))
        test = gallery.select(tested)
        known_leaves(model, test, rng, tally)
        off_types(model, test, rng, tally)
        relighting(
            model, Fitted(without_relighting(gallery.select(~tested))), test, conditions, tally
        )
    auditing(without_relighting(gallery), rng, draws, tally)
    return tally


def without_relighting(gallery: Gallery) -> Gallery:
    return replace(gallery, shifts=torch.zeros_like(gallery.shifts))


def _cell(tally: Tally, row: str) -> str:
    if not tally.get(row):
        return ""
    values = 100 * np.array(tally[row], float)
    if row == GAIN:
        low, high = paired_interval(values[None], [str(label) for label in tally[CLASSES]])
        return f"{values.mean():+.1f} ({low:+.1f} to {high:+.1f})"
    return f"{values.mean():.1f}" + (f" of {len(values)}" if len(values) < 50 else "")


def table_of(columns: dict[str, Tally]) -> list[list[str]]:
    names = dict.fromkeys(row for tally in columns.values() for row in tally if row != CLASSES)
    rows = [[row, *(_cell(tally, row) for tally in columns.values())] for row in names]
    return [["Percent", *(f"`{name}`" for name in columns)], *rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--sets", nargs="+", choices=ORDER, default=ORDER)
    parser.add_argument("--draws", type=int, default=4, help="of planted faults (default: 4)")
    args = parser.parse_args()
    reuse_freed_memory()
    columns = {}
    for name in args.sets:
        gallery = features_of(args.data / ALL_SETS[name], True)
        conditions = list(CONDITIONS) if in_test_split(gallery).any() else []
        columns[name] = study(gallery, args.draws, conditions)
    print_table(table_of(columns))


if __name__ == "__main__":
    main()
