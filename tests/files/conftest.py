import pytest

from minimoo.files import read_table


@pytest.fixture
def read_content(tmp_path):
    """Write text or bytes to a file, and return its table."""

    def write_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return write_and_read
