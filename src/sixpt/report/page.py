"""Self-contained HTML reports."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from sixpt.report.figures import DPI, Exhibit
from sixpt.report.tables import run_statements, run_tables


def run_page(summary: Mapping[str, Any], exhibits: Sequence[Exhibit], config: str | None) -> str:
    return page(
        title=summary["title"],
        warnings=summary["warnings"],
        statements=[*run_statements(summary), *summary["notes"]],
        lead=exhibits[:1],
        tables=run_tables(summary),
        exhibits=exhibits[1:],
        config=config,
        footer=f"Made by sixpt {summary['sixpt']}.",
    )


def page(**contents: Any) -> str:
    """See page.html for the contents that it takes."""
    environment = Environment(loader=PackageLoader("sixpt.report", "."), autoescape=True)
    environment.filters["png"] = _png
    return environment.get_template("page.html").render(contents)


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DPI)
    return base64.b64encode(image.getvalue()).decode()
