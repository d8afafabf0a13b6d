"""The command `minimoo`."""

import os
import sys
import traceback
from pathlib import Path
lazy from importlib.metadata import version

from cyclopts import App

from minimoo.cli import commands
lazy from minimoo.report.text import escape_control_characters

app = App(
    name="minimoo",
    help="Multi-objective optimisation where every evaluation runs over a large data set.",
    version=lambda: version("minimoo"),
)
for order, name in enumerate(("demo", "run", "tune", "select", "report", "paper")):
    app.command(getattr(commands, name), sort_key=order)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and report the library's own errors without a traceback."""
    try:
        app(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # a reader such as `head` closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except (ValueError, TypeError, ModuleNotFoundError, OSError) as error:
        # The library's errors are self-explanatory, but errors in user code need a traceback.
        frames = traceback.extract_tb(error.__traceback__)
        if not frames[-1].filename.startswith(str(Path(__file__).parents[1]) + os.sep):
            raise
        lines = [str(error), *"\n".join(getattr(error, "__notes__", ())).splitlines()]
        sys.exit("error: " + "\n".join(map(escape_control_characters, lines)))
