"""The run files and saved models of every release load without loss in this version."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import minimoo as mm
from tests.released import cases


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def release(request):
    with zipfile.ZipFile(request.param) as archive:
        yield archive


@pytest.mark.parametrize("state", ["finished", "interrupted"])
@pytest.mark.parametrize("name", cases.SEARCHES)
def test_run_file_loads_and_resumes(release, name, state, tmp_path, clock):
    def advance_clock():
        clock[0] += 0.015  # rechecking the front then takes at most half of the added `seconds`

    store = release.extract(f"{name}-{state}.db", tmp_path)
    loaded = mm.load(store)
    assert cases.summarize_result(loaded) == json.loads(release.read(f"{name}-{state}.json"))
    assert (loaded.ending == "interrupted") == (state == "interrupted")

    resumed = cases.SEARCHES[name](store, 3, advance_clock)
    assert resumed.ending != "interrupted"
    assert resumed.passes > loaded.passes
    assert mm.load(store).front == resumed.front
    stored_history, resumed_history = (
        cases.summarize_result(result)["history"] for result in (loaded, resumed)
    )
    # The last job may have been incomplete, and is then completed.
    assert resumed_history[: len(stored_history) - 1] == stored_history[:-1]
    if loaded.front:
        hypervolumes = mm.compare(loaded=loaded, resumed=resumed).hypervolumes
        assert hypervolumes["resumed"] >= hypervolumes["loaded"]


@pytest.mark.parametrize("name", cases.MODELS)
def test_saved_model_predictions_are_unchanged(release, name):
    predictions = cases.collect_predictions(pickle.loads(release.read(f"model-{name}.pkl")))
    expected = json.loads(release.read(f"model-{name}.json"))
    assert predictions.keys() == expected.keys()
    for method, values in predictions.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(values, expected[method], rtol=1e-5, atol=1e-7)
        else:
            assert values == expected[method]
