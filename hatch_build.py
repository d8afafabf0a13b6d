"""Bundles the report's chart library when the package is built.

vl-convert starts a JavaScript engine to bundle it, which takes seconds, and aborts the process
where virtual memory is limited.
"""

from pathlib import Path

import vl_convert
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE_PATH = "src/minimoo/report/page/vega.js"


class ChartLibraryHook(BuildHookInterface):
    def initialize(self, version, build_data):
        Path(self.root, BUNDLE_PATH).write_text(vl_convert.javascript_bundle(), encoding="utf-8")
        build_data["artifacts"].append(BUNDLE_PATH)
