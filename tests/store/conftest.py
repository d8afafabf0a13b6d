import pytest


@pytest.fixture
def store(tmp_path):
    """The path of a run file that does not exist yet."""
    return tmp_path / "run.db"
