"""A table as Markdown, CSV or LaTeX, on standard output."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from gaeor_mm.scans.tables import write_table

FORMATS = ("markdown", "csv", "latex")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
    "[": "{[}",  # After a row's end it would be read as an argument.
}


def markdown(rows: Sequence[Sequence[object]]) -> str:
    plain = [[re.sub(r"([|*`<\\\[])", r"\\\1", str(cell)) for cell in row] for row in rows]
    lines = [plain[0], ["---"] * len(plain[0]), *plain[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex(rows: Sequence[Sequence[object]]) -> str:
    """A ``tabular`` with the rules of the booktabs package."""
    escapes = str.maketrans(_LATEX)
    head, *body = (
        " & ".join(str(cell).translate(escapes) for cell in row) + r" \\" for row in rows
    )
    start = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    lines = [start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def print_table(rows: Sequence[Sequence[object]], form: str = "markdown") -> None:
    """The first row is the header."""
    if form == "csv":
        with TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            write_table(path, [str(name) for name in rows[0]], rows[1:])
            sys.stdout.write(path.read_text("utf-8-sig"))
    else:
        sys.stdout.write(latex(rows) if form == "latex" else markdown(rows))
