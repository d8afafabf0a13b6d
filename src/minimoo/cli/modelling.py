"""`minimoo tune` and `minimoo select`."""

import os
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from minimoo.atomic import write_atomically
from minimoo.cli.options import ModelOptions
from minimoo.cli.output import check_outputs, print_json, print_status, write_report
from minimoo.evaluation.config import ExecutorConfig
from minimoo.report import tables
from minimoo.report.front_table import FrontTable, render_text
from minimoo.report.text import escape_control_characters
from minimoo.run.budget import Budget
from minimoo.store.file import RunFile
from minimoo.validation import require_extra

# OpenMP reads this when it loads. Threads that spin while they wait make training several times
# slower where other processes occupy the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

with require_extra("ml"):
    from minimoo.files import read_table
    from minimoo.ml.decisions import THRESHOLD
    from minimoo.tabular.dataset import Dataset, prepare_dataset
    from minimoo.tabular.metrics import ErrorCost, parse_constraints, requires_classes
    from minimoo.tabular.models import build_family
    from minimoo.tabular.pipeline import PipelineResult, create_study, run_study
    from minimoo.tabular.thresholds import FAIRNESS_WEIGHT, describe_rule

DEFAULT_SECONDS, DEFAULT_PASSES = 60, 150
MAX_PRINTED_NAMES = 12


def search_models(
    file: Path,
    options: ModelOptions,
    default_objectives: Sequence[str],
    costs: Mapping[str, float] | None,
) -> None:
    """Run `select` if `costs` is a mapping, which may be empty, and `tune` if it is `None`."""
    outputs = options.report, options.store, options.save_model, options.save_front
    check_outputs([file, options.labels], *outputs)
    limits = options.seconds, options.passes
    budget = Budget(*((DEFAULT_SECONDS, DEFAULT_PASSES) if limits == (None, None) else limits))
    workers = ExecutorConfig(options.workers_argument, options.evaluation_timeout)
    table = read_table(file, sheet=options.sheet, labels=options.labels)
    targets = _split_names(options.target, table.frame.columns)
    drop = _split_names(options.drop, table.frame.columns)
    objectives = _split_names(options.objective, ()) or default_objectives
    constraints = parse_constraints(options.constraint)
    prefer_classes = any(map(requires_classes, [*objectives, *constraints]))
    data = prepare_dataset(
        table, targets, options.task, drop, options.group, options.time, prefer_classes
    )
    family = build_family(options.model, data, workers.thread_count)
    error_cost, rule_params = _parse_error_cost(options), _list_rule_params(options)
    study = create_study(
        data, family, objectives, constraints, options.best, costs, error_cost, rule_params
    )
    _print_summary(file, data)
    run_options = {"seed": options.seed, "method": options.create_method(), "store": options.store}
    outcome = run_study(study, data, budget, workers, **run_options)
    _write_outputs(  # in descending order of the cost to reproduce them
        partial(_save_model, outcome, options.save_model),
        partial(_save_front, outcome, options.save_front),
        partial(_print_json if options.json else _print_table, outcome, data),
        partial(write_report, outcome.result, options.report, pick=outcome.chosen),
    )


def _parse_error_cost(options: ModelOptions) -> ErrorCost | None:
    costs = options.false_positive_cost, options.false_negative_cost
    return None if costs == (None, None) else ErrorCost(*(1 if x is None else x for x in costs))


def _list_rule_params(options: ModelOptions) -> list[str]:
    """Return the parameters of the decision rule that the search may use."""
    is_allowed = {THRESHOLD: options.threshold_search, FAIRNESS_WEIGHT: options.fairness_adjustment}
    names = [name for name in is_allowed if is_allowed[name]]
    if options.store and (path := options.store.expanduser()).is_file() and path.stat().st_size:
        with closing(RunFile(path)) as file:  # a stored run resumes with the space that it has
            return [name for name in names if name in file.read_fact("run")["space"]]
    return names


def _write_outputs(*writers: Callable[[], None]) -> None:
    """Run every writer even if another fails, and then raise one error that names all causes."""
    errors: list[Exception] = []
    for write in writers:
        try:
            write()
        except (OSError, ValueError) as error:
            errors.append(error)
    if errors:
        for other in errors[1:]:
            errors[0].add_note(str(other))
        raise errors[0]


def _split_names(arguments: Sequence[str], known_names: Collection[str]) -> list[str]:
    """Split each argument at its commas, unless it is one of `known_names`."""
    groups = [[text] if text in known_names else text.split(",") for text in arguments]
    return [name.strip() for group in groups for name in group]


def parse_cost(argument: str) -> tuple[str, float]:
    """Return the column name and the cost in an argument of `--cost`."""
    name, _, number = argument.rpartition("=")
    try:
        return name, float(number)
    except ValueError:
        raise ValueError(f"Write --cost as COLUMN=NUMBER; got {argument!r}.") from None


def _print_summary(file: Path, data: Dataset) -> None:
    summary = data.summarize_data()
    print_status(f"Read {summary['rows']:,} rows from {file.name}.")
    for kind in ("numeric", "categorical"):
        if names := summary[kind]:
            ellipsis = ", ..." * (len(names) > MAX_PRINTED_NAMES)
            print_status(
                f"  {len(names):,} {kind}: {', '.join(names[:MAX_PRINTED_NAMES])}{ellipsis}"
            )
    for note in data.notes:
        print_status(f"  {note}")


def _print_json(outcome: PipelineResult, data: Dataset) -> None:
    chosen = outcome.result.front.index(outcome.chosen) if outcome.chosen else None
    rule = describe_rule(outcome.chosen.params, data) if outcome.chosen else []
    print_json(outcome.result, data=data.summarize_data(), chosen=chosen, decision_rule=rule)


def _print_table(outcome: PipelineResult, data: Dataset) -> None:
    result, chosen = outcome.result, outcome.chosen
    print(f"\n{result.format_headline()}. Choices use the validation rows, not the test rows.\n")
    if result.front or result.nearest:
        print(render_text(FrontTable.from_run(result, chosen, ("validation", "test"))))
    if chosen:
        print("\n* The chosen model:", escape_control_characters(chosen.params))
        for sentence in describe_rule(chosen.params, data):
            print(" ", escape_control_characters(sentence))
    elif result.front:
        remedy = f"--best {next(iter(result.objectives))} picks one anyway"
        print(f"\nNone is chosen: each predicts the same for every row. {remedy}.")


def _save_model(outcome: PipelineResult, path: Path | None) -> None:
    if not path:
        return
    if not outcome.model:
        has_front = bool(outcome.result.front)
        remedy = "choose one with --best" if has_front else "relax --constraint or search longer"
        raise ValueError(f"No model was chosen, so none was saved; {remedy}.")
    write_atomically(path.expanduser(), pickle.dumps(outcome.model))
    print_status(f"Saved the chosen model to {path}.")


def _save_front(outcome: PipelineResult, path: Path | None) -> None:
    if path:
        result = outcome.result
        columns = tables.build_columns(result.front, list(result.objectives), result.space, "test")
        columns["chosen"] = [solution is outcome.chosen for solution in result.front]
        tables.write_csv(columns, path.expanduser())
        print_status(f"Wrote the front to {path}.")
