import numpy as np
import pytest

from minimoo.paper.networks import datasets

PUBLISHED_ROW_COUNTS = {
    "scene": 1314,
    "yeast": 2136,
    "Corel5k": 2468,
    "delicious": 11305,
    "tmc2007-500": 24829,
    "MultiMNIST": 70000,
}


def test_multilabel_split_keeps_top_labels_and_groups_duplicates(mock_data_directory):
    scene = datasets.load_dataset("scene", mock_data_directory)
    assert scene.tasks == ("first", "second", "third")
    train_rows = {row.tobytes() for row in scene.train[0]}
    assert train_rows.isdisjoint(row.tobytes() for row in scene.holdout[0])
    labels = np.concatenate((scene.train[1], scene.holdout[1]))
    assert labels.any(axis=1).all()
    assert len(scene.holdout[1]) / len(labels) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(("name", "row_count"), PUBLISHED_ROW_COUNTS.items())
def test_row_counts_match_paper(data_directory, name, row_count):
    dataset = datasets.load_dataset(name, data_directory)
    assert len(dataset.train[1]) + len(dataset.holdout[1]) == row_count


def test_multimnist_pixels():
    images = np.random.default_rng(0).integers(256, size=(10, 28, 28), dtype="u1")
    pixels, digits = datasets.build_multimnist(images, np.arange(10), np.random.default_rng(0))
    assert sorted(digits[:, 0]) == list(range(10))
    first, second = images[digits[3]]
    for row, column in np.ndindex(28, 28):
        y, x = (int((index + 0.5) * 36 / 28) for index in (row, column))
        upper = first[y, x] if max(y, x) < 28 else 0
        lower = second[y - 6, x - 6] if min(y, x) >= 6 and max(y, x) < 34 else 0
        expected = (max(upper, lower) / 255 - 0.1307) / 0.3081
        assert pixels[3, 0, row, column] == pytest.approx(expected, abs=1e-5)
