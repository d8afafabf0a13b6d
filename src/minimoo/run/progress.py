"""The live display."""

import importlib
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console, Group, RenderableType
lazy from rich.live import Live
lazy from rich.padding import Padding
lazy from rich.progress_bar import ProgressBar
lazy from rich.text import Text

from minimoo.report.text import escape_control_characters
from minimoo.run.scheduler import Scheduler

REFRESH_SECONDS = 0.2


@contextmanager
def open_progress_display(
    scheduler: Scheduler, is_enabled: bool | None
) -> Iterator[Callable[[], None]]:
    """Yield a function that redraws the display if it is due. It is cheap to call often.

    By default the display is enabled on a terminal and in a notebook.
    """
    if is_enabled is None:
        is_enabled = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not is_enabled:
        yield lambda: None
        return

    planner, drawn_at = scheduler.planner, -REFRESH_SECONDS

    def refresh_display(force: bool = False) -> None:
        nonlocal drawn_at
        if force or time.perf_counter() - drawn_at >= REFRESH_SECONDS:
            drawn_at = time.perf_counter()
            total = 1 if planner.is_limited else None
            bar = ProgressBar(total, planner.get_spent_share(), width=60)
            draw(Group(bar, Text(), *map(Text, _format_status(scheduler))))

    with _open_live_region(Console(stderr=True)) as draw:
        refresh_display()
        try:
            yield refresh_display
        finally:
            refresh_display(force=True)


@contextmanager
def _open_live_region(console: Console) -> Iterator[Callable[[RenderableType], None]]:
    """Yield a function that replaces the region's content."""
    if console.is_jupyter:  # Rich's own live display needs ipywidgets, which few notebooks have
        handle = importlib.import_module("IPython.display").display("", display_id=True)
        # `Padding` gives any renderable a notebook representation.
        yield lambda content: handle.update(Padding(content, 0))
        return
    # The user's output must stay on stdout, so Rich must not redirect it.
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda content: live.update(content, refresh=True)


def _format_status(scheduler: Scheduler) -> list[str]:
    planner, history = scheduler.planner, scheduler.history
    status = (
        f"{scheduler.budget.get_elapsed():.1f} s, {planner.evaluation_count:,} evaluations, "
        f"{planner.get_spent_passes():,.0f} passes; {history.archive.count_front()} on the front"
    )
    if failure_count := history.count_failures():
        status += f"; {failure_count:,} failed"
    notes = []
    for name, value in scheduler.search.notes.items():
        label = escape_control_characters(name).replace("_", " ")
        notes.append(f"{label} {value:,}" if isinstance(value, int) else f"{label} {value:,.2f}")
    return [status, ", ".join(notes)] if notes else [status]
