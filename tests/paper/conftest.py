import gzip

import numpy as np
import pytest

from minimoo.paper.networks import datasets


@pytest.fixture
def mock_data_directory(tmp_path):
    """Small files in the Mulan and MNIST formats. The last 100 rows of scene are duplicates."""
    rng = np.random.default_rng(0)
    directory = tmp_path / "data"
    for name in ("mulan", "mnist"):
        (directory / name).mkdir(parents=True)
    features = np.tile(rng.normal(size=(300, 20)).round(3), (2, 1))[:400]
    labels = features[:, :4] > [1, -0.5, 0, 0.5]
    label_names = ["rare", "first", "second", "third"]
    lines = ["@relation scene", *(f"@attribute x{index} numeric" for index in range(20))]
    lines += [*(f"@attribute {name} {{0,1}}" for name in label_names), "@data"]
    lines += [",".join(f"{cell:g}" for cell in row) for row in np.hstack((features, labels))]
    (directory / "mulan" / "scene.arff.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    tags = "".join(f'<label name="{name}"/>' for name in label_names)
    (directory / "mulan" / "scene.xml").write_text(f"<labels>{tags}</labels>")
    for path in datasets.list_files("MultiMNIST", directory):
        shape = (60, 28, 28) if "images" in path.name else (60,)
        header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
        values = rng.integers(10, size=shape, dtype="u1")
        path.write_bytes(gzip.compress(header + values.tobytes()))
    return directory
