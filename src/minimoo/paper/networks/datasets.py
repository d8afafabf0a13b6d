"""The paper's six data sets, and a synthetic one for runs without a data directory."""

import gzip
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minimoo.files import read_table

MULAN_FILES = {
    "scene": "scene",
    "yeast": "yeast",
    "Corel5k": "Corel5k-sparse",
    "delicious": "delicious",
    "tmc2007-500": "tmc2007-500",
}
LABEL_COUNT, HOLDOUT_FRACTION = 3, 0.2
SEQUENCE_LENGTH = 16  # a feature vector is reshaped to (channels, SEQUENCE_LENGTH)
CANVAS_SIZE, DIGIT_OFFSET, IMAGE_SIZE = 36, 6, 28  # in pixels

type Split = tuple[NDArray[np.float32], NDArray[np.int64]]  # inputs; labels of shape (rows, tasks)


@dataclass(frozen=True)
class Dataset:
    train: Split
    holdout: Split
    tasks: tuple[str, ...]
    class_count: int

    def limit_rows(self, row_count: int | None) -> Dataset:
        """Return the first `row_count` training rows, which are shuffled, and a smaller holdout."""
        if row_count is None or row_count >= len(self.train[1]):
            return self
        holdout_count = max(row_count // 4, min(row_count, 1000))
        train = self.train[0][:row_count], self.train[1][:row_count]
        holdout = self.holdout[0][:holdout_count], self.holdout[1][:holdout_count]
        return replace(self, train=train, holdout=holdout)


def list_files(name: str, directory: Path) -> list[Path]:
    """Return the paths of the data set's files under `directory`."""
    if name in MULAN_FILES:
        return [directory / "mulan" / f"{MULAN_FILES[name]}.arff.gz"]
    stems = "train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1"
    return [directory / "mnist" / f"{stem}-ubyte.gz" for stem in stems]


def load_dataset(name: str, directory: Path | None) -> Dataset:
    """Return the named data set, or the synthetic one if `directory` is None."""
    rng = np.random.default_rng(0)
    if directory is None:
        features = rng.normal(size=(1500, 48))
        weights = rng.normal(size=(12, LABEL_COUNT))
        noise = rng.logistic(size=(1500, LABEL_COUNT))
        labels = np.tanh(features[:, :12]) @ weights > noise
        return _split_dataset(features, labels, ("first", "second", "third"), rng)
    if name in MULAN_FILES:
        return _load_multilabel(list_files(name, directory)[0], rng)
    images, digits, test_images, test_digits = map(_read_idx, list_files(name, directory))
    train = build_multimnist(images, digits, rng)
    holdout = build_multimnist(test_images, test_digits, rng)
    return Dataset(train, holdout, ("top left", "bottom right"), 10)


def build_multimnist(
    images: NDArray[np.uint8], digits: NDArray[np.uint8], rng: np.random.Generator
) -> Split:
    """Return each digit overlaid with a random one below and right (Sener and Koltun, 2018)."""
    first = rng.permutation(len(images))
    second = rng.integers(len(images), size=len(images))
    canvas = np.zeros((len(images), CANVAS_SIZE, CANVAS_SIZE), np.uint8)
    canvas[:, :IMAGE_SIZE, :IMAGE_SIZE] = images[first]
    shifted = slice(DIGIT_OFFSET, DIGIT_OFFSET + IMAGE_SIZE)
    canvas[:, shifted, shifted] = np.maximum(canvas[:, shifted, shifted], images[second])
    nearest = ((np.arange(IMAGE_SIZE) + 0.5) * CANVAS_SIZE / IMAGE_SIZE).astype(int)
    resized = canvas[:, nearest][:, None, :, nearest]
    pixels = (resized / np.float32(255) - 0.1307) / 0.3081  # MNIST's mean and standard deviation
    labels = np.column_stack((digits[first], digits[second])).astype(np.int64)
    return np.ascontiguousarray(pixels, np.float32), labels


def _load_multilabel(path: Path, rng: np.random.Generator) -> Dataset:
    """Keep the three most frequent labels, and the rows that have at least one of them."""
    table = read_table(path)
    labels = table.frame.select(table.labels).to_numpy().astype(bool)
    top_indices = np.argsort(-labels.sum(axis=0), kind="stable")[:LABEL_COUNT]
    has_label = labels[:, top_indices].any(axis=1)
    features = table.frame.drop(table.labels).to_numpy()[has_label]
    tasks = tuple(table.labels[index] for index in top_indices)
    return _split_dataset(features, labels[has_label][:, top_indices], tasks, rng)


def _split_dataset(
    features: NDArray[Any], labels: NDArray[Any], tasks: tuple[str, ...], rng: np.random.Generator
) -> Dataset:
    """Standardise and split the rows. Duplicates, common in tmc2007-500, stay in one split."""
    features = np.ascontiguousarray(features, np.float32)
    first_index: dict[bytes, int] = {}
    groups = [first_index.setdefault(row.tobytes(), index) for index, row in enumerate(features)]
    group_ranks = rng.permutation(len(groups))[groups]
    is_holdout = group_ranks < np.quantile(group_ranks, HOLDOUT_FRACTION)
    std = features[~is_holdout].std(axis=0)
    features = (features - features[~is_holdout].mean(axis=0)) / np.where(std, std, 1)
    features = np.pad(features, ((0, 0), (0, -features.shape[1] % SEQUENCE_LENGTH)))
    inputs = features.reshape(len(features), SEQUENCE_LENGTH, -1).transpose(0, 2, 1)
    indices = [rng.permutation(np.flatnonzero(mask)) for mask in (~is_holdout, is_holdout)]
    train, holdout = ((inputs[rows].copy(), labels[rows].astype(np.int64)) for rows in indices)
    return Dataset(train, holdout, tasks, 2)


def _read_idx(path: Path) -> NDArray[np.uint8]:
    raw = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape)
