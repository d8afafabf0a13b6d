"""Assembly of the HTML file. User text is embedded only as JSON, which page.js renders as text."""

import json
import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from minimoo.atomic import write_atomically
from minimoo.report.text import to_serializable


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` if valid. Requiring an HTML suffix keeps a typo from overwriting user data."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm") or file.is_dir() or not file.parent.is_dir():
        raise ValueError(
            f"Cannot write a report to {str(path)!r}. Name an .html file in an existing directory."
        )
    return file


def write_report(content: Mapping[str, Any], file: Path) -> None:
    """Write the page for `content`, the result of `build_content`."""
    data = json.dumps(to_serializable(content), separators=(",", ":")).replace("<", "\\u003c")
    page = Template(_read_asset("page.html")).substitute(
        style=_read_asset("page.css"),
        data=data,
        vega=_read_asset("vega.js"),
        script=_read_asset("page.js"),
    )
    write_atomically(file, page)


def _read_asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")
