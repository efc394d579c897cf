"""Class folders, with or without ``train/``, ``val/`` and ``test/`` above them."""

from pathlib import Path

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import SPLIT_NAMES, Catalog, Sample, clean_name
from gaeor_mm.scans.paths import entries, is_image, walk


def read_folders(root: Path) -> Catalog:
    files = [(path, path.relative_to(root).parts) for path in walk(root)]
    tops = {parts[0] for path, parts in files if len(parts) > 1 and is_image(path)}
    splits = {top: SPLIT_NAMES[top.lower()] for top in tops if top.lower() in SPLIT_NAMES}
    if splits and (strays := sorted(tops - splits.keys())):
        raise InputError(
            f"{root}: has images in {listing(strays)} as well as in {listing(sorted(splits))}; "
            "move each class folder into a split's folder, or out of the data"
        )

    depth = 1 if splits else 0
    samples, unlabelled, others = [], [], []
    for path, parts in files:
        if not is_image(path):
            others += [path] if len(parts) > depth + 1 else []
        elif len(parts) <= depth + 1:
            unlabelled.append(path)
        else:
            samples.append(Sample(str(path), clean_name(parts[depth]), splits.get(parts[0], "")))

    catalog = Catalog(root, samples)
    tables = [path for path in entries(root) if path.suffix.lower() in (".csv", ".tsv")]
    if tables and len(catalog.classes) < 2:
        raise InputError(f"{root}: has no class folders; to use a table, name it: {tables[0]}")
    if not samples:
        raise InputError(f"{root}: has no images in class folders (DATA/CLASS/scan.jpg)")
    parents = [root / top for top in sorted(splits)] or [root]
    folders = (entry for parent in parents for entry in entries(parent) if entry.is_dir())
    known = set(catalog.classes)
    empty = [folder for folder in folders if clean_name(folder.name) not in known]
    for what, paths in [
        ("images outside any class folder", unlabelled),
        ("files that are not JPEG, PNG, TIFF, BMP or WebP", others),
        ("folders without images", empty),
    ]:
        if paths:
            catalog.notes.append(f"passed over {what} ({len(paths)}): {listing(paths)}")
    return catalog
