"""Filling in the report of a compile: facts, listings, hints, and how it goes at ragged sizes."""

from typing import Any

from tile_analysis.run_inputs.records import Plan
from tile_server.run.job.compile_advice import hints_for, how_ragged_is_worse
from tile_server.run.job.executions import Execution, execute_plan
from tile_server.run.job.facts import FactReader
from tile_server.run.job.jit_functions import def_line
from tile_server.run.job.listings import note_listings, note_sass
from tile_server.run.job.manners import Manner, Workshop
from tile_server.run.job.messages import Place, Report, Specialised
from tile_server.run.job.trials import Trial

_MOST_RAGGED_CONFIGS = 6


def describe_compile(report: Report, shop: Workshop, execution: Execution) -> None:
    trials, request = execution.observed.trials, shop.request
    for trial in trials:
        trial.row["tuned_away"] = trial.is_tuned_away
    compiled = [trial for trial in trials if trial.compiled is not None]
    if not compiled:
        return
    function = compiled[0].launch.function
    kernel = Place(path=function.fn.__code__.co_filename, line=def_line(function))
    paths = {*request["sources"], kernel["path"]}
    shown = next((trial for trial in compiled if trial.row["shown"]), compiled[0])
    shop.channel.send(stage="reading the compiler's output")
    for trial in compiled:
        trial.row["facts"] = FactReader(trial.compiled, paths).facts()
        if request["wants_listings"]:
            note_listings(trial.row, trial.compiled, paths)
    note_sass(shown.row, shown.compiled, paths)
    report["hints"] = hints_for([trial.row for trial in compiled], shown.row, kernel)
    report["specialised"] = specialised = _specialised(shown)
    ragged = [plan for plan in request["variations"] if plan["function"] == execution.plan["function"]]
    if request["wants_listings"] and report["ok"] and ragged and specialised["multiples_of_16"]:
        _compare_with_ragged(report, shop, ragged[0], compiled, paths)


def _specialised(trial: Trial) -> Specialised:
    found, source = Specialised(multiples_of_16=[], ones=[], others=[]), trial.compiled.src
    for parameter in trial.launch.function.params:
        value: Any = trial.launch.bound.arguments[parameter.name]
        if parameter.is_constexpr or not (type(value) is int or hasattr(value, "data_ptr")):
            continue
        if (parameter.num,) in source.constants:
            found["ones"].append(parameter.name)
        elif any(name == "tt.divisibility" for name, _ in source.attrs.get((parameter.num,), ())):
            found["multiples_of_16"].append(parameter.name)
        else:
            found["others"].append(parameter.name)
    return found


def _compare_with_ragged(report: Report, shop: Workshop, plan: Plan, usual: list[Trial], paths: set[str]) -> None:
    by_name = {trial.row["name"]: trial.row for trial in usual}
    manner = Manner(runs=False, is_variation=True, most_configs=_MOST_RAGGED_CONFIGS)
    for trial in execute_plan(shop, plan, manner).observed.trials:
        if trial.compiled is None or trial.row["name"] not in by_name:
            continue
        trial.row["facts"] = FactReader(trial.compiled, paths).facts()
        if ways := how_ragged_is_worse(by_name[trial.row["name"]], trial.row):
            others = _specialised(trial)["others"]
            sizes = ", ".join(f"{name}={value}" for name, value in trial.launch.scalars.items() if name in others[:3])
            subject = trial.row["name"] or "it"
            report["notes"].append(f"At ragged sizes ({sizes}), {subject} is much worse: {', '.join(ways)}.")
