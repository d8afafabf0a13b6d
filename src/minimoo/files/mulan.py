"""Mulan's XML file, which lists the label columns of a multi-label table."""

import re
from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

from minimoo.files.context import format_list
from minimoo.files.table import normalize_name


def find_label_file(path: Path) -> Path | None:
    """Return the sibling XML file with the longest stem that starts the name of `path`."""
    siblings = sorted(path.parent.glob("*.xml", case_sensitive=False))
    matches = [s for s in siblings if re.match(rf"(?i){re.escape(s.stem)}[-_. ]", path.name)]
    return max(matches, key=lambda sibling: len(sibling.name), default=None)


def read_labels(path: Path, columns: Collection[str]) -> tuple[str, ...]:
    """Return the labels at any depth of the hierarchy, in the order of `columns`."""
    remedy = "Correct it, or name the right label file."
    try:
        elements = ElementTree.parse(path).iterfind(".//{*}label[@name]")
    except ElementTree.ParseError as error:
        raise ValueError(f"{path.name} is not valid XML ({error}). {remedy}") from None
    if not (labels := {normalize_name(element.attrib["name"]) for element in elements}):
        raise ValueError(f'{path.name} has no <label name="..."> elements. {remedy}')
    if unknown := [repr(label) for label in sorted(labels.difference(columns))]:
        raise ValueError(f"{path.name} has labels with no column: {format_list(unknown)}. {remedy}")
    return tuple(name for name in columns if name in labels)
