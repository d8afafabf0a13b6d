import pytest

import minimoo as mm
from tests import toys


def evaluate_request(request):
    return [toys.evaluate_wells(params, request.rows) for params in request.candidates]


def test_ask_tell_matches_optimize_despite_invalid_results():
    optimizer = mm.Optimizer(toys.build_problem(), passes=120, seed=5)
    while (request := optimizer.ask()) is not None:
        results = evaluate_request(request)
        for invalid_results, message in [
            (results[:-1], f"list of {len(results)} dicts"),
            ([*results[:-1], {"a": 1}], "no 'b'"),
            ({"a": [0] * len(results), "b": [0] * (len(results) + 1)}, "has shape"),
        ]:
            with pytest.raises(ValueError, match=message):
                optimizer.tell(request, invalid_results)
        assert optimizer.ask() is request
        optimizer.tell(request.id, {name: [values[name] for values in results] for name in "ab"})
    assert optimizer.done
    assert optimizer.result().front == mm.optimize(toys.build_problem(), passes=120, seed=5).front


def test_tell_rejects_foreign_and_completed_requests():
    optimizer = mm.Optimizer(toys.build_problem())
    request = optimizer.ask()
    foreign_request = mm.Optimizer(toys.build_problem()).ask()
    with pytest.raises(ValueError, match="not waiting"):
        optimizer.tell(foreign_request, evaluate_request(foreign_request))
    optimizer.tell(request, evaluate_request(request))
    with pytest.raises(ValueError, match="not waiting"):
        optimizer.tell(request, evaluate_request(request))


def test_told_exception_is_a_failure_in_intermediate_result():
    optimizer = mm.Optimizer(toys.build_problem(), method=mm.FullData(population=5), seed=0)
    assert optimizer.result().front == []
    request = optimizer.ask()
    assert request.stacked["x"].tolist() == [params["x"] for params in request.candidates]
    optimizer.tell(request, [TimeoutError("no reply"), *evaluate_request(request)[1:]])
    result = optimizer.result()
    assert result.failures == [mm.Failure(request.candidates[0], "TimeoutError: no reply", 2000)]
    assert result.front
