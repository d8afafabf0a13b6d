"""Speed and memory benchmarks. docs/benchmarks.md is the index of their results."""

import sys
from pathlib import Path

# The examples are scripts that import each other by name.
sys.path.append(str(Path(__file__).parents[1] / "examples"))
