"""A Vega-Lite chart that renders to PNG or SVG."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import subprocess

from minimoo.atomic import write_atomically
from minimoo.report.text import to_serializable

COLORS = ["#2563eb", "#ea580c", "#16a34a", "#9333ea", "#db2777", "#0891b2", "#a16207", "#475569"]
STYLE = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,  # ARIA descriptions would embed user-supplied names in Vega expressions
    "view": {"stroke": None},
    "range": {"category": COLORS},
    "mark": {"color": COLORS[0]},
    "axis": {"gridColor": "#eef0f3", "domainColor": "#9ca3af", "tickCount": 5, "titleLimit": 260},
    "legend": {"orient": "bottom", "title": None},
}

RENDER_EXPRESSIONS = {
    ".png": "vl_convert.vegalite_to_png(spec, scale=2)",
    ".svg": "vl_convert.vegalite_to_svg(spec).encode()",
}


@dataclass(frozen=True, repr=False)
class Chart:
    """A chart that notebooks display. `spec` is Vega-Lite, which Altair can load and modify."""

    spec: dict[str, Any]

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the chart in the format of the suffix, .png or .svg, and return the path."""
        file = Path(path).expanduser()
        if file.suffix.lower() not in RENDER_EXPRESSIONS:
            raise ValueError(f"Cannot save a chart as {file.name!r}. Use a .png or .svg suffix.")
        write_atomically(file, self._render_image(file.suffix.lower()))
        return file

    def get_styled_spec(self) -> dict[str, Any]:
        """Return `spec` with the shared style, as JSON-compatible data."""
        return dict(to_serializable({"config": STYLE, **self.spec}))

    def _repr_svg_(self) -> str:
        return self._render_image(".svg").decode()

    def _render_image(self, suffix: str) -> bytes:
        """vl-convert runs in a child process, since it aborts where virtual memory is limited."""
        code = (
            "import sys; sys.path[:] = sys.argv[1:]; import vl_convert; spec = sys.stdin.read(); "
            f"sys.stdout.buffer.write({RENDER_EXPRESSIONS[suffix]})"
        )
        process = subprocess.run(
            [sys.executable, "-c", code, *sys.path],
            input=json.dumps(self.get_styled_spec()).encode(),
            capture_output=True,
        )
        if process.returncode:
            raise OSError(
                f"The chart renderer failed: {process.stderr.decode(errors='replace')[-500:]}\n"
                "If `ulimit -v` is set, remove that limit, or write an HTML report instead."
            )
        return process.stdout

    def __repr__(self) -> str:
        return "<Chart: save it with .save('front.png')>"


def build_axis(field: str, title: str | None, **scale: Any) -> dict[str, Any]:
    """Return a quantitative channel. `field` must not be user text, since Vega-Lite parses dots
    and brackets in it."""
    scale = {"zero": False} | scale
    return {"field": field, "type": "quantitative", "title": title, "scale": scale}
