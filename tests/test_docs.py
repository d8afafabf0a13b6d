import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CODE_BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.mark.parametrize("code", CODE_BLOCKS)
def test_code_block_runs(code, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert "evaluations failed" not in caplog.text
