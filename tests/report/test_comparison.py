import numpy as np
import pytest
from pymoo.indicators.hv import HV

import minimoo as mm
from minimoo.report.choosing import to_minimized
from tests import toys


def test_hypervolumes_are_scaled_to_joint_front():
    short, long = (mm.optimize(toys.build_problem(), passes=passes, seed=0) for passes in (6, 200))
    fronts = [to_minimized(result.front, result.objectives) for result in (short, long)]
    joint = np.array(toys.filter_dominated([tuple(point) for point in np.concatenate(fronts)]))
    indicator = HV(np.full(2, 1.1))
    expected = [indicator((front - joint.min(0)) / np.ptp(joint, axis=0)) for front in fronts]
    comparison = mm.compare(short=short, long=long)
    assert list(comparison.hypervolumes.values()) == pytest.approx(expected)
    assert sum(comparison.unbeaten.values()) == len(joint)
    assert list(mm.compare(short, long).hypervolumes) == ["run 1", "run 2"]
    assert "short" in comparison.plot()._repr_svg_()
    with pytest.raises(ValueError, match="same objectives"):
        mm.compare(short, mm.optimize(toys.build_problem(objectives={"a": "min"}), passes=1))
