"""What the picture sheet and the page of ``gaeor serve`` both make of a prediction."""

from gaeor_mm.collection.verdicts import UNLIKE_THE_REST
from gaeor_mm.errors import InputError
from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.inference.rows import as_table
from gaeor_mm.scans.sheets import is_plain
from gaeor_mm.scans.tables import Cell

Record = dict[str, Cell]  # a row of a download
NO_SPECIMEN = "it does not look like leaves or seeds on a plain ground"
NO_GROUND = f"{NO_SPECIMEN}: lay them on plain paper, and take it again"


def lacks_ground(path: str) -> bool:
    """Return whether an image file shows some other scene than specimens on a plain ground."""
    try:
        return not is_plain(path)
    except InputError:
        return False


def rests_on_ground(item: Prediction) -> bool:
    """Return whether an answer stands only if what was cut out lay on a plain ground."""
    is_cut_out = bool(item.leaves) and item.leaves[0].mask is not None
    return is_cut_out and item.trust != "high" and not item.trained_on


def doubted(item: Prediction) -> Prediction:
    """Return an answer whose "leaves" may be parts of some other scene, as that of a poor photo."""
    return item._replace(trust="low", reason=NO_GROUND, poor=True, unfamiliar=None)


def without_ground(item: Prediction) -> Prediction:
    """Return what is left of an answer for another scene: nothing, unless the model knows it."""
    if item.unfamiliar or item.poor:
        return Prediction(item.path, [], [], error=NO_SPECIMEN)
    return doubted(item)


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
        return {"path": item.path, "error": item.error}
    header, rows = as_table([item])
    return dict(zip(header, next(rows)))


def standing(item: Prediction) -> str:
    """Return the one filter that keeps a prediction: its trust, or a reason to give no name."""
    if item.error:
        return "failed"
    if item.trust == "low" and item.reason.endswith(UNLIKE_THE_REST):
        return "mixed"
    return "unfamiliar" if item.unfamiliar else item.trust
