"""A seeded split, for data that comes without one."""

import hashlib
import os
from collections import Counter, defaultdict

from gaeor_mm.scans.catalog import Sample

TEST_SHARE = 1 / 4


def seeded_split(samples: list[Sample], seed: int = 0) -> list[Sample]:
    """Hold out about a quarter of each class, keeping each group on one side.

    Every class keeps a training image, and gets a test image if its groups allow. Groups are
    drawn in the order of a hash of their names, so the split does not depend on the order of the
    samples or on where the data lies, and a new class leaves unrelated ones as they were.
    """
    groups = defaultdict(list)
    for sample in samples:
        name = f"{sample.label}/{os.path.basename(sample.path)}"
        groups[f"group {sample.group}" if sample.group else f"image {name}"].append(sample)

    def draw(name: str) -> bytes:
        return hashlib.sha256(os.fsencode(f"{seed} {name}")).digest()

    total = Counter(sample.label for sample in samples)
    wanted = {label: max(1, round(count * TEST_SHARE)) for label, count in total.items()}
    held: Counter[str] = Counter()
    test: set[Sample] = set()
    # First the groups that bring their classes closer to the share, then any that give a class
    # its only test images.
    for last_resort in (False, True):
        for name in sorted(groups, key=draw):
            sizes = Counter(sample.label for sample in groups[name])
            if groups[name][0] in test or any(held[c] + n >= total[c] for c, n in sizes.items()):
                continue
            gain = sum(
                abs(wanted[c] - held[c]) - abs(wanted[c] - held[c] - n) for c, n in sizes.items()
            )
            if gain > 0 or (last_resort and any(not held[label] for label in sizes)):
                held.update(sizes)
                test.update(groups[name])
    return [sample._replace(split="test" if sample in test else "train") for sample in samples]
