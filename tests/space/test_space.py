import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import minimoo as mm
from minimoo.space import Space

seeds = st.integers(0, 2**32)


def draw_params(parameters, count=500, seed=0):
    space, rng = Space(parameters), np.random.default_rng(seed)
    return space.to_params(space.decode_genes(space.draw_genes(count, rng), rng).points)


def test_value_types_are_preserved():
    options = [None, 1, 1.0, True, "1", (1, 2), [3], {"a": 1}, len]
    samples = draw_params({"f": mm.Float(0, 1), "i": mm.Int(0, 9), "c": mm.Choice(options)})
    assert {(type(params["f"]), type(params["i"])) for params in samples} == {(float, int)}
    assert {id(params["c"]) for params in samples} == set(map(id, options))


def test_int_is_uniform_and_inclusive():
    counts = np.bincount([params["i"] + 1 for params in draw_params({"i": mm.Int(-1, 2)}, 8000)])
    assert counts == pytest.approx([2000] * 4, rel=0.08)


def test_log_scale_is_log_uniform():
    samples = draw_params({"f": mm.Float(1e-4, 1, log=True), "i": mm.Int(1, 9999, log=True)}, 4000)
    assert np.median([params["f"] for params in samples]) == pytest.approx(0.01, rel=0.3)
    assert np.median([params["i"] for params in samples]) == pytest.approx(100, rel=0.3)


def test_out_of_range_genes_decode_to_bounds():
    space = Space({"f": mm.Float([0.1, -7], [0.7, -7]), "i": mm.Int(3, 50, log=True)})
    decoded = space.decode_genes(np.array([[-1.0] * 3, [1.0] * 3]), np.random.default_rng(0))
    assert decoded.points.tolist() == [[0.1, -7, 3], [0.7, -7, 50]]


def test_nested_and_multivalued_conditions():
    space = {
        "depth": mm.Int(1, 3, when={"booster": "tree"}),
        "booster": mm.Choice(["tree", "line"], when={"model": ["a", "b"]}),
        "model": mm.Choice(["a", "b", "c"]),
    }
    for params in draw_params(space):
        assert ("booster" in params) == (params["model"] != "c")
        assert ("depth" in params) == (params.get("booster") == "tree")


def test_keys_identify_params():
    space = Space(
        {"on": mm.Choice([0, 1]), "n": mm.Int(-3, 3, when={"on": 1}), "s": mm.Subset(range(12))}
    )
    rng = np.random.default_rng(0)
    candidates = space.decode_genes(space.draw_genes(50_000, rng), rng)
    texts = list(map(repr, space.to_params(candidates.points)))
    keys = candidates.keys.tolist()
    assert len(set(texts)) == len(set(keys)) == len(set(zip(texts, keys, strict=True)))


@given(st.integers(1, 40), st.floats(0, 1), st.floats(0, 1), seeds)
def test_simplex_projection_is_valid_and_idempotent(count, slack, sparsity, seed):
    rng = np.random.default_rng(seed)
    max_nonzero = max(1, round(sparsity * count))
    max_weight = 1 / max_nonzero + slack * (1 - 1 / max_nonzero)
    space = Space({"w": mm.Simplex(count, max_weight=max_weight, max_nonzero=max_nonzero)})
    genes = rng.normal(0.2, 0.6, (30, count))
    genes[0], genes[1] = 0, 1
    projected = space.decode_genes(genes, rng)
    assert projected.points.sum(axis=1) == pytest.approx(1, abs=1e-11)
    assert ((projected.points >= 0) & (projected.points <= max_weight)).all()
    assert (np.count_nonzero(projected.points, axis=1) <= max_nonzero).all()
    assert space.decode_genes(projected.genes, rng).points == pytest.approx(
        projected.points, abs=1e-8
    )


@given(seeds)
def test_simplex_projection_matches_root_finding(seed):
    rng, space = np.random.default_rng(seed), Space({"w": mm.Simplex(12, max_weight=0.25)})
    deficit, surplus = rng.uniform(0.1, 0.8, 12) ** 6, rng.uniform(0.34, 1, 12)
    factor = brentq(lambda t: np.minimum(t * deficit, 0.25).sum() - 1, 0, 1e9, xtol=1e-14)
    threshold = brentq(lambda t: np.maximum(surplus / 4 - t, 0).sum() - 1, 0, 1, xtol=1e-14)
    weights = space.decode_genes(np.array([deficit, surplus]), rng).points
    assert weights[0] == pytest.approx(np.minimum(factor * deficit, 0.25))
    assert weights[1] == pytest.approx(np.maximum(surplus / 4 - threshold, 0))


def test_subset_covers_sizes_and_keeps_order():
    samples = draw_params({"s": mm.Subset(range(100), min_size=2, max_size=6)})
    assert {len(params["s"]) for params in samples} == {2, 3, 4, 5, 6}
    assert all(params["s"] == sorted(params["s"]) for params in samples)


@given(seeds)
def test_assign_params_round_trip(seed):
    parameters = {
        "f": mm.Float(1e-3, 7.3, log=True, size=2),
        "i": mm.Int(1, 10**6, log=True),
        "c": mm.Choice([[1], (1,), "x"]),
        "s": mm.Subset(["a", "b", "c"]),
        "w": mm.Simplex(["p", "q", "r"], max_weight=0.6),
    }
    space, rng = Space(parameters), np.random.default_rng(seed)
    expected = draw_params(parameters, 5, seed + 1)
    initial = space.decode_genes(space.draw_genes(5, rng), rng)
    candidates = space.assign_params(initial, expected, "`start`")
    np.testing.assert_equal(space.to_params(candidates.points), expected)
    decoded = space.decode_genes(candidates.genes, rng)
    assert decoded.points == pytest.approx(candidates.points, abs=1e-8)


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        (mm.Float(0, 1), 2, "expected a value from 0 to 1."),
        (mm.Float(0, [1, 2, 3]), [1, 2.5, 3], "expected a value from 0 to 2 at index 1, not 2.5."),
        (mm.Simplex(3, max_weight=0.5), [0.4, 0, 0.6], "from 0 to 0.5 at index 2, not 0.6."),
        (mm.Subset(range(4), max_size=2), [0, 1, 3], "expected 0 to 2 items, not 3."),
    ],
)
def test_assign_params_reports_invalid_value(parameter, value, message):
    space, rng = Space({"x": parameter}), np.random.default_rng(0)
    initial = space.decode_genes(space.draw_genes(1, rng), rng)
    with pytest.raises(ValueError, match=f"Invalid x = .* from `start`: .*{re.escape(message)}$"):
        space.assign_params(initial, [{"x": value}], "`start`")


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: mm.Float(1, 0), "low <= high"),
        (lambda: mm.Float(0, math.inf), "finite"),
        (lambda: mm.Float(0, 1, log=True), "low > 0"),
        (lambda: mm.Float("0", 1), "must be a number"),
        (lambda: mm.Float(0, 1, 5), "`log` must be True or False"),
        (lambda: mm.Float(0, 1, sise=3), "Did you mean 'size'"),
        (lambda: mm.Float([0, 0], 1, size=3), "different sizes"),
        (lambda: mm.Float(0, 1, size=10**9), "from 1 to 100,000"),
        (lambda: mm.Int(0.5, 3), "expected integers"),
        (lambda: mm.Choice([]), "empty"),
        (lambda: mm.Choice("abc"), "must be a list"),
        (lambda: mm.Choice(["a", "a"]), "twice"),
        (lambda: mm.Subset([1, 2], min_size=3), "from 0 to 2"),
        (lambda: mm.Simplex(5, max_weight=0.1), "cannot sum to 1"),
        (lambda: mm.Simplex(9, max_weight=0.2, max_nonzero=4), "at least 5 weights"),
        (lambda: Space({}), "one or more"),
        (lambda: Space({"x": (0, 1)}), "Float, Int"),
        (lambda: Space({"x": mm.Int(0, 1, when={"z": 1})}), "Unknown parameter"),
        (lambda: Space({"x": mm.Int(0, 1, when={"x": 1})}), "cycle"),
        (lambda: Space({"c": mm.Choice([1]), "x": mm.Int(0, 1, when={"c": 2})}), "not among"),
        (lambda: Space({"f": mm.Float(0, 1), "x": mm.Int(0, 1, when={"f": 1})}), "a Choice"),
    ],
)
def test_invalid_definition_raises(create, message):
    with pytest.raises((TypeError, ValueError), match=message):
        create()
