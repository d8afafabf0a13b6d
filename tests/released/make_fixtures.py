"""Write the run files and saved models of the installed minimoo to an archive.

Run it once for each release, in that release's environment:

    python -m tests.released.make_fixtures tests/released/RELEASE.zip
"""

import itertools
import json
import pickle
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import lightgbm

import minimoo as mm
from tests.released import cases


def run_until_interrupted(search, store, call_limit):
    """Return the number of evaluations, or raise Ctrl-C inside evaluation `call_limit`."""
    counter, train = itertools.count(), lightgbm.train

    def count_evaluation():
        if next(counter) == call_limit:
            raise KeyboardInterrupt

    def train_counted(*args, **kwargs):  # the commands take no callback
        count_evaluation()
        return train(*args, **kwargs)

    with (
        mock.patch("lightgbm.train", train_counted),
        mock.patch("lightgbm.sklearn.train", train_counted),
        suppress(KeyboardInterrupt, SystemExit),
    ):
        search(store, 1, count_evaluation)
    return next(counter)


def write_fixtures(directory):
    for name, search in cases.SEARCHES.items():
        call_count = run_until_interrupted(search, directory / f"{name}-finished.db", None)
        run_until_interrupted(search, directory / f"{name}-interrupted.db", 2 * call_count // 3)
    for store in list(directory.glob("*.db")):
        store.with_suffix(".json").write_text(json.dumps(cases.summarize_result(mm.load(store))))
    for name, command in cases.MODELS.items():
        path = directory / f"model-{name}.pkl"
        cases.run_command(f"{command} --passes 3 --save-model {path}")
        predictions = cases.collect_predictions(pickle.loads(path.read_bytes()))
        path.with_suffix(".json").write_text(json.dumps(predictions))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as directory,
        zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_ZSTANDARD, compresslevel=19) as archive,
    ):
        write_fixtures(Path(directory))
        for path in sorted(Path(directory).iterdir()):
            archive.write(path, path.name)
