"""A cache with one JSON file per result, so that an interrupted experiment can resume."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from minimoo.atomic import write_atomically


class ResultCache:
    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)

    def get_path(self, *key: object) -> Path:
        """Return the result's file. All elements of `key` but the last name subdirectories."""
        return self.directory.joinpath(*map(str, key[:-1]), f"{key[-1]}.json")

    def read_result(self, *key: object) -> Any:
        return json.loads(self.get_path(*key).read_text())

    def get_or_compute(
        self, key: Sequence[object], compute: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Return the result for `key`. On a cache miss, store `compute(*arguments)` first."""
        path = self.get_path(*key)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(compute(*arguments)))
        return self.read_result(*key)
