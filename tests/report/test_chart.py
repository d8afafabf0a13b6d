import pickle
from xml.etree import ElementTree

import pytest

import minimoo as mm
from tests import toys


@pytest.fixture(scope="module")
def result():
    return mm.optimize(toys.build_problem(), passes=30, seed=0)


def test_save_png_and_svg(result, tmp_path):
    result.plot(tmp_path / "a.svg").save(tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "a (min)" in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert pickle.loads(pickle.dumps(result)).front == result.front


def test_wrong_suffix_raises_and_writes_nothing(result, tmp_path):
    with pytest.raises(ValueError, match=r"\.png or \.svg"):
        result.plot(tmp_path / "front.jpg")
    with pytest.raises(ValueError, match=r"Name an \.html file"):
        result.report(tmp_path / "run.db")
    assert not list(tmp_path.iterdir())
