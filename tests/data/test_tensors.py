"""Tensors stay on their device. Without a GPU, a subclass that NumPy cannot read simulates one."""

import numpy as np
import pytest

import minimoo as mm
from tests import toys

torch = pytest.importorskip("torch")


class FakeDeviceTensor(torch.Tensor):
    is_cpu = False

    def numpy(self):
        raise TypeError("can't convert a device tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def to_device(values):
    tensor = torch.as_tensor(values)
    return tensor.cuda() if torch.cuda.is_available() else tensor.as_subclass(FakeDeviceTensor)


def test_rows_and_results_on_device(tmp_path):
    def evaluate(params, rows):
        assert not rows.is_cpu
        x, y = (to_device(params[name])[:, None].requires_grad_() for name in "xy")
        u, v = rows[:, 0] + x, rows[:, 1] + y
        a, b = (u**2 + v**2).mean(1), ((u - 2) ** 2 + v**2).mean(1)
        return {"a": a, "b": b, "both": a + b}

    data = to_device(toys.ROWS)
    problem = toys.build_problem(evaluate, data=data, vectorized=True, stratify=data[:, 0] > 0)
    result = mm.optimize(problem, passes=40, seed=0, store=tmp_path / "run.db")
    assert not result.failures
    assert any(batch.rows < 2000 for batch in result.history)
    for solution in result.front:
        expected = toys.evaluate_wells(solution.params, toys.ROWS)
        assert solution.values == pytest.approx(
            expected | {"both": np.sum(list(expected.values()))}
        )
