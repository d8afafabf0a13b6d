"""Parameter importance for each objective, estimated from a run's history."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from minimoo.arrays import Floats
from minimoo.records import Batch
from minimoo.report.run_summary import RunSummary
from minimoo.space import Choice, Space, Subset

MAX_EVALUATIONS, MAX_COLUMNS = 4000, 200
MIN_BIN_EVALUATIONS = 8  # per bin of sample sizes
FOLD_COUNT = 5


@dataclass(frozen=True)
class ParameterImportance:
    shares: dict[str, float]  # fractions of the explained variance, largest first
    signs: dict[str, int]  # 1 if the objective rises with the parameter, -1 if it falls, else 0
    explained: float  # the cross-validated R²


def estimate_importance(run: RunSummary) -> dict[str, ParameterImportance]:
    """Return each objective's importances, from an additive model of its ranks with one smooth
    curve per parameter. Return {} if the history has too few evaluations."""
    points, targets = _collect_evaluations(run)
    if len(points) < 2 * MIN_BIN_EVALUATIONS:
        return {}
    encoding = run.space.encoding
    names = _list_column_names(run.space)
    can_have_sign = ~encoding.unordered | (encoding.levels == 2)
    can_have_sign &= [not isinstance(run.space.get(name), Choice) for name in names]
    ranks = _standardize_ranks(points)
    column_count = min(MAX_COLUMNS, len(points) // 3)
    importances = {}
    for objective, target in zip(run.objectives, targets.T, strict=True):
        columns = np.argsort(-abs(target @ ranks), kind="stable")[:column_count]
        bases = [_build_basis(points[:, c], ranks[:, c], encoding.unordered[c]) for c in columns]
        weights, explained = _fit_ridge(np.hstack(bases), target)
        offsets = np.cumsum([basis.shape[1] for basis in bases])[:-1]
        effects = np.array(list(map(np.matmul, bases, np.split(weights, offsets), strict=True)))
        squares = (effects**2).sum(axis=1)
        trends = (effects * ranks[:, columns].T).sum(axis=1)
        is_monotone = trends**2 > 0.5 * squares * len(points)  # squared correlation above 0.5
        signs = np.sign(trends) * is_monotone * can_have_sign[columns]
        order = [index for index in np.argsort(-squares) if squares[index] > 0]
        importances[objective] = ParameterImportance(
            {names[columns[index]]: float(squares[index] / squares.sum()) for index in order},
            {names[columns[index]]: int(signs[index]) for index in order},
            explained,
        )
    return importances


def _collect_evaluations(run: RunSummary) -> tuple[Floats, Floats]:
    """Return points from the entire run, and their objective ranks among similar sample sizes."""
    batches = [batch for batch in run.history if batch.detail and batch.purpose != "holdout"]
    stride = 1 + sum(batch.count for batch in batches) // MAX_EVALUATIONS
    all_points = [np.empty((0, len(run.space.encoding)))]
    all_ranks = [np.empty((0, len(run.objectives)))]

    def get_size_bin(batch: Batch) -> int:
        return (batch.rows**2).bit_length()  # sizes in one bin are within a factor of 1.4

    for _, group in groupby(sorted(batches, key=get_size_bin), get_size_bin):
        details = [batch.detail for batch in group if batch.detail]
        offsets = np.cumsum([0, *(len(detail.values) for detail in details)])
        # Slicing before concatenation avoids copying the entire history.
        slices = [slice(-offset % stride, None, stride) for offset in offsets[:-1]]
        selections = list(zip(details, slices, strict=True))
        points = np.concatenate([detail.points[rows] for detail, rows in selections])
        values = np.concatenate([detail.values[rows] for detail, rows in selections])
        succeeded = ~np.isnan(values[:, 0])
        if succeeded.sum() >= MIN_BIN_EVALUATIONS:
            all_points.append(points[succeeded])
            all_ranks.append(_standardize_ranks(values[succeeded, : len(run.objectives)]))
    return np.concatenate(all_points), np.concatenate(all_ranks)


def _standardize_ranks(values: Floats) -> Floats:
    """Return each column's midranks with mean 0 and variance 1, or zeros if it is constant."""
    pairs = zip(np.sort(values, axis=0).T, values.T, strict=True)
    ranks = np.column_stack(
        [keys.searchsorted(column) + keys.searchsorted(column, "right") for keys, column in pairs]
    )
    return np.asarray((ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9))


def _build_basis(values: Floats, ranks: Floats, is_unordered: bool) -> Floats:
    """Return standardised one-hot columns of `values` if unordered, else a cubic in `ranks`."""
    if is_unordered:
        basis = values[:, None] == np.unique(values)[:30]
    else:
        basis = ranks[:, None] ** [1, 2, 3]
    return np.asarray((basis - basis.mean(axis=0)) / np.maximum(basis.std(axis=0), 0.1))


def _fit_ridge(inputs: Floats, target: Floats) -> tuple[Floats, float]:
    """Return the ridge regression weights and the cross-validated R², clipped at 0."""
    gram = inputs.T @ inputs + (0.01 * len(inputs) + 2) * np.eye(inputs.shape[1])
    moments = target @ inputs
    squared_error = 0.0
    for fold in range(FOLD_COUNT):
        x, y = inputs[fold::FOLD_COUNT], target[fold::FOLD_COUNT]
        weights = np.linalg.solve(gram - x.T @ x, moments - y @ x)
        squared_error += ((y - x @ weights) ** 2).sum()
    explained = 1 - squared_error / float(target @ target) if target.any() else 0.0
    return np.linalg.solve(gram, moments).astype(float), max(0.0, explained)


def _list_column_names(space: Space) -> list[str]:
    """Return a name for each column of a point."""
    names: list[str] = []
    for name, parameter in space.items():
        if isinstance(parameter, Subset):
            names += [f"{name}[{item}]" for item in parameter.items]
        else:
            point = np.array([[column.low for column in parameter.get_columns()]], float)
            names += parameter.to_cells(name, parameter.to_values(point)[0])
    return names
