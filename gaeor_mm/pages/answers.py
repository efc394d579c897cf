"""What the picture sheet and the page of ``gaeor serve`` both make of a prediction."""

from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.inference.rows import as_table
from gaeor_mm.scans.preprocess import are_leaves_on_a_ground
from gaeor_mm.scans.tables import Cell

Record = dict[str, Cell]  # a row of a download
NO_SPECIMEN = "it does not look like leaves or seeds on a plain ground"


def unless_no_specimen(item: Prediction) -> Prediction:
    """Return a photo's prediction, or a failure if its "leaves" are parts of some other scene."""
    is_cut_out = bool(item.leaves) and item.leaves[0].mask is not None
    is_odd = item.unfamiliar or item.poor
    if is_cut_out and is_odd and not item.group and not are_leaves_on_a_ground([item.path]):
        return Prediction(item.path, [], [], error=NO_SPECIMEN, cells=item.cells)
    return item


def noun_for(item: Prediction) -> str:
    """Return what to call a thing that was cut out. One that isn't recognised may be no leaf."""
    return "object" if item.unfamiliar or item.poor else "leaf"


def named(item: Prediction, name: str) -> Prediction:
    """Return a prediction under another name than its path, which its error then lacks too."""
    if item.error is None:
        return item._replace(path=name)
    error = item.error.removeprefix(f"{item.path}: ")
    if error.startswith(("is ", "has ", "cannot ")):
        error = f"it {error}"
    return item._replace(path=name, error=error)


def record_of(item: Prediction) -> Record:
    """Return a prediction's row, as ``predict`` writes it, or a failure's with its reason."""
    if item.error:
        return {"path": item.path, **dict(item.cells), "error": item.error}
    header, rows = as_table([item])
    return dict(zip(header, next(rows)))


def standing(item: Prediction) -> str:
    """Return the one filter that keeps a prediction: its trust, "unfamiliar" or "failed"."""
    if item.error:
        return "failed"
    return "unfamiliar" if item.unfamiliar else item.trust
