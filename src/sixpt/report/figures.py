"""What all figures share. They are made without pyplot, so they need no display."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sixpt.runtime.errors import SixptError
from sixpt.runtime.files import atomic_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
DPI = 110


class Exhibit(NamedTuple):
    """A figure in a report."""

    title: str
    caption: str
    figure: Figure


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.0, 3.6), **options: object
) -> tuple[Figure, np.ndarray]:
    """A figure and its (rows, columns) axes. `size` is one panel's, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)  # type: ignore[call-overload]


def plain(text: str) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    if (suffix := path.suffix.lower()) not in {".png", ".pdf", ".svg"}:
        raise SixptError(f"{path}: a figure's name must end in .png, .pdf or .svg.")
    with atomic_file(path) as stream:
        figure.savefig(stream, format=suffix[1:], dpi=DPI)
