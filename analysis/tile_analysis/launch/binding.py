"""One `kernel[grid](...)`: its way through autotune and heuristics, down to the kernel's parameters."""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import dropwhile
from types import NoneType
from typing import NamedTuple

from tile_analysis import limits
from tile_analysis.host import machine_tests
from tile_analysis.host.containers import items_of
from tile_analysis.host.kernel_parameters import Parameter
from tile_analysis.host.launch_options import OPTIONS
from tile_analysis.host.state import Abandoned, Host
from tile_analysis.host.unseen_code import note_restricted
from tile_analysis.host.values import (
    Arguments,
    Autotune,
    Closure,
    Config,
    Heuristics,
    HostDict,
    HostList,
    Kernel,
    Partial,
)
from tile_analysis.launch.arguments import Converter
from tile_analysis.launch.autotuners import option_faults
from tile_analysis.launch.config_families import ConfigFamily, families_among, family_of, symbols_for
from tile_analysis.launch.declared_pointers import mismatch_of
from tile_analysis.launch.keys_read import keys_read
from tile_analysis.launch.records import Case
from tile_analysis.model.branch_merging import settle
from tile_analysis.model.findings import Code, Finding, Note, Rejected, Severity
from tile_analysis.model.specializations import DEFAULT_SCHEDULE, Layout, Schedule, Specialization
from tile_analysis.model.values import UNKNOWN, Const, Symbolic, Tensor, TupleValue, Value, as_size
from tile_analysis.ops.dispatch import argument_fault
from tile_analysis.symbolic.terms import ONE, Term
from tile_analysis.syntax.signatures import Matched
from tile_analysis.text.spans import Span
from tile_analysis.text.wording import did_you_mean


@dataclass(frozen=True)
class _Pending:
    """A launch's keywords on their way in through the kernel's decorators, under one config."""

    keywords: dict[str, Value]
    is_open: bool  # Something that we cannot see may add keywords.
    config: Config | None = None
    may_be_pruned: bool = False
    is_obscured: bool = False  # An unknown decorator may also take arguments away.
    twins: tuple[Config, ...] = ()  # The later configs that give the kernel the same arguments.


class _Converted(NamedTuple):
    """One argument as the kernel gets it."""

    given: Value  # It is kept alive, since its id is a key.
    argument: tuple[str, Value]
    layouts: list[Layout]


class Binder:
    """Takes the arguments of one launch through the kernel's decorators, as Triton would, and binds them."""

    def __init__(self, host: Host, kernel: Kernel, grid: Value, arguments: Arguments, findings: list[Finding]) -> None:
        """The launch is at `host.span`. Its mismatches are added to `findings`."""
        self.host, self.kernel, self.grid, self.arguments, self.findings = host, kernel, grid, arguments, findings
        self.definition, self.site = kernel.function.definition, host.span
        self.signature = self.definition.signature
        self.parameters = host.resolver.parameters(self.definition)
        self.by_position = dict(zip(self.signature.positional, arguments.positional, strict=False))
        # What the configs share is worked out once.
        self._results: dict[Hashable, tuple[Value, object]] = {}  # Of heuristics and the grid, and what they read.
        self._converted: dict[Hashable, _Converted] = {}

    def cases(self) -> list[Case]:
        """One for each set of arguments that the configs give, unless Triton would refuse it."""
        bound = [(state, case) for state in self._through_layers() if (case := self._case(state))]
        cases = [case for _, case in bound]
        if len(cases) > limits.CONFIGS_ONE_BY_ONE:
            for positions in families_among([case.specialization for case in cases]):
                family = self._family(bound[positions[0]][0], [cases[at].specialization for at in positions])
                for at in positions:
                    cases[at] = replace(cases[at], family=family)
        return cases

    def _family(self, first: _Pending, members: list[Specialization]) -> ConfigFamily | None:
        """Bind the launch once more, with symbols for the numbers in which the members differ. It leaves no mark."""
        symbols, host = symbols_for(members), self.host
        if not symbols:
            return None
        findings, self.findings = self.findings, []
        facts, maybe_restricted, signed = host.facts, set(host.maybe_restricted), set(host.signed)
        state = replace(first, keywords={**first.keywords, **symbols}, twins=())
        for layer in dropwhile(lambda layer: not isinstance(layer, Autotune), self.kernel.layers):
            if isinstance(layer, Heuristics):
                state = self._with_heuristics(state, layer, kept=symbols)
        case = self._case(state)
        self.findings, host.facts, host.maybe_restricted, host.signed = findings, facts, maybe_restricted, signed
        if case is None:
            return None
        schedule = reduce(Schedule.widened, (member.schedule for member in members))
        return family_of(replace(case.specialization, schedule=schedule), symbols, members[0])

    def _fault(
        self,
        message: str,
        help: str = "",
        span: Span | None = None,
        config: Config | None = None,
        severity: Severity = Severity.ERROR,
    ) -> None:
        """Report a mismatch at the launch, or at `span` if that is in the same file."""
        branches = self.host.branches
        if len(branches) > 1 and any(branch.is_choice for branch in branches) and self.host.is_behind_unknown_test:
            return  # Which kernel this is may go together with which launch is made, in a way that we cannot see.
        notes = [Note(f"`{self.definition.name}` is defined at {{place}}", self.definition.span, is_kernel=True)]
        if config:
            notes.append(Note("the config is at {place}", config.span))
        if span is not None and span.fragment.path == self.site.fragment.path:
            notes.append(Note("for the launch at {place}", self.site))
        else:
            span = self.site
        self.findings.append(Finding(Code.LAUNCH_MISMATCH, severity, span, message, help=help, notes=tuple(notes)))

    @cached_property
    def _tuned(self) -> set[str]:
        """The names that some config may supply."""
        configs = [
            config for layer in self.kernel.layers if isinstance(layer, Autotune) for config in layer.configs or ()
        ]
        if any(config.is_open for config in configs):
            return set(self.signature.names)
        return {name for config in configs for name in config.values}

    def _is_made_under_any_list(self) -> bool:
        """Whether a condition picks one whole list of configs, and the launch is made whichever it picks."""
        tuners = [layer for layer in self.kernel.layers if isinstance(layer, Autotune) and layer.may_prune]
        return all(tuner.is_one_of_several for tuner in tuners) and not self.host.is_behind_unknown_test

    def _through_layers(self) -> list[_Pending]:
        """Apply each decorator, the outermost first. One that we cannot read may add any keyword."""
        states = [_Pending(self.arguments.keywords, not self.arguments.is_complete)]
        for layer in self.kernel.layers:
            if isinstance(layer, Autotune) and layer.configs:
                states = [configured for state in states for configured in self._configured(state, layer)]
            elif isinstance(layer, Heuristics) and layer.functions is not None:
                states = [self._with_heuristics(state, layer) for state in states]
            else:
                states = [
                    replace(state, is_open=True, is_obscured=state.is_obscured or layer is None) for state in states
                ]
        return states

    def _configured(self, state: _Pending, layer: Autotune) -> list[_Pending]:
        """One state for each set of arguments that the configs give."""
        states: dict[object, _Pending] = {}
        # A name that is no parameter is reported once, on the config.
        known = {*self.signature.names, *OPTIONS}
        for config in layer.configs or ():
            supplied = {name: value for name, value in {**config.options, **config.values}.items() if name in known}
            if doubled := self._doubled(state, layer, supplied):
                message = f"`{doubled}` is passed here, and also set by the autotuner"
                self._fault(message, "leave it to the configs", config=config)
                break
            compiled = tuple((name, value) for name, value in supplied.items() if name in self.signature.names)
            key = compiled if _has_valid_warps(supplied) else config  # A faulty config is reported as itself.
            if key in states:
                states[key] = replace(states[key], twins=(*states[key].twins, config))
                continue
            states[key] = replace(
                state,
                keywords={**state.keywords, **supplied},
                is_open=state.is_open or config.is_open,
                config=config,
                may_be_pruned=layer.may_prune,
            )
        return list(states.values())

    def _doubled(self, state: _Pending, layer: Autotune, supplied: dict[str, Value]) -> str | None:
        """A name that a config supplies and the launch passes too, if Triton surely refuses that."""
        name = next((name for name in supplied if name in state.keywords or name in self.by_position), None)
        if name is None or state.is_obscured or (layer.may_prune and _some_config_lacks(layer, name)):
            return None
        return name

    def _with_heuristics(self, state: _Pending, layer: Heuristics, kept: Container[str] = ()) -> _Pending:
        keywords = dict(state.keywords)
        for name, function in (layer.functions or {}).items():
            if name in kept:
                continue
            keywords[name] = self._call_with_names(function, {**self.by_position, **keywords}, state, name)
        return replace(state, keywords=keywords)

    def _call_with_names(self, function: Value, values: dict[str, Value], state: _Pending, target: str | None) -> Value:
        """The result of the heuristic for `target`, or of the grid. Configs that agree on what it reads share it."""
        if state.config is None:
            return self._called(function, values, state, target)
        keys = keys_read(function.node) if isinstance(function, Closure) else None
        read = [values.get(key) for key in (values if keys is None else keys)]
        call = (
            id(function),
            state.is_open,
            *[value if isinstance(value, Const | Symbolic) else id(value) for value in read],
        )
        if keys is None or call not in self._results:
            steps = self.host.steps
            self._results[call] = self._called(function, values, state, target), read
            self.host.steps = max(steps, self.host.steps - limits.FREE_STEPS_OF_A_CONFIG)
        return self._results[call][0]

    def _called(self, function: Value, values: dict[str, Value], state: _Pending, target: str | None) -> Value:
        """Call it with a dict of arguments, and report a key that it misses."""
        names = self.host.new_dict(
            {Const(name): value for name, value in values.items()}, state.is_open or self.definition.is_damaged
        )
        names.missed = []
        try:
            result = self.host.call(function, Arguments([names]))
        except Abandoned:
            result = UNKNOWN
        for key, span in names.missed[:1]:
            name = key.value if isinstance(key, Const) else "?"
            who = f"the heuristic for `{target}`" if target else "the grid"
            self._fault(f"{who} reads `{name}`, which the launch does not have", did_you_mean(str(name), values), span)
        return self.host.named(result, target) if target else result

    def _case(self, state: _Pending) -> Case | None:
        """Bind the arguments that reach the jit function itself. None if they do not fit its signature."""
        if not (_has_valid_warps(state.keywords) or state.may_be_pruned or state.is_obscured):
            self._fault("`num_warps` must be a power of two", config=state.config)
        matched = self._matched(state)
        if not self.host.branches and not state.is_obscured:  # Any test may be one of the version.
            self.findings += option_faults(self.arguments.keywords, self.definition, self.site)
        fault = argument_fault(f"`{self.definition.name}`", self.signature, matched, Code.LAUNCH_MISMATCH)
        if fault is not None:
            if not state.is_obscured:
                self._report_mismatch(state, fault, matched.missing)
            return None
        values = dict(matched.named)
        if not state.is_open:
            for name in self.signature.defaults.keys() - values.keys():
                values[name] = self.host.resolver.default_of(self.definition, name)
        self._check_declared_pointers(state, values)
        return None if self._passes_container(state, values) else self._specialized(state, values)

    def _matched(self, state: _Pending) -> Matched[Value]:
        """The arguments by parameter, without the mismatches that unseen code may explain."""
        names = self.signature.names
        own = {name: value for name, value in state.keywords.items() if name in names or name not in OPTIONS}
        matched = self.signature.match(self.arguments.positional, own)
        if state.is_open:
            matched.missing = []
        # Behind a test of the machine, an unknown keyword may be another backend's option.
        if matched.unexpected and self.host.is_behind_unknown_test:
            matched.unexpected = {
                name: value for name, value in matched.unexpected.items() if did_you_mean(name, names)
            }
        return matched

    def _report_mismatch(self, state: _Pending, fault: Rejected, missing: list[str]) -> None:
        # Another config may be the one that is chosen, and supply what is missing.
        may_be_supplied = state.may_be_pruned and missing and self._tuned.issuperset(missing)
        if not may_be_supplied:
            self._fault(fault.message, fault.help, config=state.config)
        elif self._is_made_under_any_list():
            message = f"{fault.message} when this config is among those chosen"
            self._fault(message, fault.help, config=state.config, severity=Severity.WARNING)

    def _check_declared_pointers(self, state: _Pending, values: dict[str, Value]) -> None:
        for parameter in self.parameters:
            if not state.is_obscured and (message := mismatch_of(self.host, parameter, values.get(parameter.name))):
                advice = "Triton converts nothing, and reads the same bytes; convert the tensor, or drop the annotation"
                self._fault(message, advice, severity=Severity.WARNING)

    def _passes_container(self, state: _Pending, values: dict[str, Value]) -> bool:
        """Whether a list or a dict is passed at run time, which is reported."""
        if state.is_obscured:
            return False
        for parameter in self.parameters:
            value = values.get(parameter.name)
            if isinstance(value, (HostList, HostDict)) and not parameter.is_constexpr:
                message = f"`{parameter.name}` is passed {value.describe()}, which a kernel cannot take"
                self._fault(message, "pass a tuple or a tensor")
                return True
        return False

    def _specialized(self, state: _Pending, values: dict[str, Value]) -> Case:
        """Convert the arguments for the kernel, work out the grid, and add what the host code has established."""
        host, config = self.host, state.config
        # A hook may set a descriptor's block, and so may any config that we cannot see.
        blocks_may_change = (
            state.is_open
            or bool(config and config.has_hook)
            or host.resolver.project.changes_attribute(host.scope.path, "block_shape")
        )
        arguments: list[tuple[str, Value]] = []
        layouts: list[Layout] = []
        for parameter in self.parameters:
            conversion = self._convert(parameter, values.get(parameter.name, UNKNOWN), blocks_may_change)
            arguments.append(conversion.argument)
            layouts += conversion.layouts
        arguments += [(name, UNKNOWN) for name in (self.signature.star, self.signature.double_star) if name]
        for name, converted in arguments:
            if name not in values and isinstance(converted, Symbolic):
                values[name] = converted  # So that the grid sees the same unknown as the kernel.
        grid = self.sizes_of_grid(state, values)
        if state.may_be_pruned:
            note_restricted(host, values.values())  # Pruning may keep a config for some sizes only.
        passed = list(_terms_passed(arguments, grid, layouts))
        condensed = host.condensed_in(passed)
        specialization = Specialization(
            arguments=tuple(arguments),
            grid=grid,
            conditions=host.unabridged_facts().conditions,
            layouts=tuple(layouts),
            maybe_restricted=frozenset(host.maybe_restricted),
            signed=frozenset(host.signed),
            schedule=_schedule(state),
            condensed=condensed,
            machine_tests=machine_tests.deciding(host, [*passed, *(selection for _, selection in condensed)]),
        )
        if config is None:
            return Case(specialization, may_be_pruned=state.may_be_pruned)
        return Case(specialization, _config_note(config), state.may_be_pruned, from_config=frozenset(config.values))

    def _convert(self, parameter: Parameter, value: Value, blocks_may_change: bool) -> _Converted:
        key = parameter.name, value if type(value) is Const else id(value), self.host.facts, blocks_may_change
        if key not in self._converted:
            converter = Converter(self.host, self.kernel.function, blocks_may_change)
            argument = parameter.name, converter.convert(parameter, value)
            self._converted[key] = _Converted(value, argument, converter.layouts)
        return self._converted[key]

    def sizes_of_grid(self, state: _Pending, values: dict[str, Value]) -> tuple[Term, ...] | None:
        """The number of programs on each of the three axes, if known. A grid function is given `values`."""
        host, grid = self.host, self.grid
        if isinstance(grid, Closure | Partial):
            grid = self._call_with_names(grid, values, state, None)
        grid = settle(grid, host.facts) or UNKNOWN
        if state.is_obscured and not isinstance(grid, TupleValue):
            return None
        if _type_of(grid) not in (None, NoneType):
            self._fault("the grid must be a tuple, got a number", "a tuple of one element needs a comma: `(n,)`")
        items = items_of(grid)
        if not items:
            return None
        if float in map(_type_of, items):
            self._fault("the grid must hold integers, got a float", "divide with triton.cdiv or `//`")
        sizes = [as_size(settle(item, host.facts) or UNKNOWN) for item in items[:3]]
        terms = [size.term if size else host.opaque().term for size in sizes]
        return (*(host.condensed(host.facts.simplify(term)) for term in terms), ONE, ONE)[:3]


def _some_config_lacks(layer: Autotune, name: str) -> bool:
    return any(name not in config.values and name not in config.options for config in layer.configs or ())


def _type_of(value: Value) -> type | None:
    """The Python type of a constant or of an unknown number."""
    if isinstance(value, Const):
        return type(value.value)
    return value.type if isinstance(value, Symbolic) else None


def _has_valid_warps(keywords: dict[str, Value]) -> bool:
    match keywords.get("num_warps"):
        case Const(value=int() as warps):
            return warps.bit_count() == 1
    return True


def _schedule(state: _Pending) -> Schedule:
    """The options that bear on the order of accesses, widened to stand for all the configs of this state."""

    def of(options: Mapping[str, Value]) -> Schedule:
        given = [options.get(name) for name in Schedule._fields]
        return _schedule_of(
            state.is_open, *[value if isinstance(value, Const | Symbolic | None) else UNKNOWN for value in given]
        )

    return reduce(Schedule.widened, (of({**twin.options, **twin.values}) for twin in state.twins), of(state.keywords))


@lru_cache(maxsize=256)
def _schedule_of(is_open: bool, *options: Value | None) -> Schedule:
    pairs = zip(options, DEFAULT_SCHEDULE, strict=True)
    sizes = [as_size(given or (UNKNOWN if is_open else Const(default))) for given, default in pairs]
    return Schedule(*[size.value if size else None for size in sizes])


def _config_note(config: Config) -> Note:
    shown = ", ".join(f"{name}={value.value!r}" for name, value in config.values.items() if isinstance(value, Const))
    verb = "comes" if len(config.values) == 1 else "come"
    return Note(
        f"{shown} {verb} from the autotune config at {{place}}" if shown else "under the config at {place}", config.span
    )


def cases_of(host: Host, kernel: Kernel, values: dict[str, Value]) -> list[Case]:
    """The kernel's cases under each config, for arguments that are given by name and no grid."""
    return Binder(host, kernel, UNKNOWN, Arguments([], values), findings=[]).cases()


def grid_under(host: Host, kernel: Kernel, grid: Value, values: dict[str, Value]) -> tuple[Term, ...] | None:
    """The grid's sizes, if its function is given these values."""
    return Binder(host, kernel, grid, Arguments([]), findings=[]).sizes_of_grid(_Pending({}, is_open=True), values)


def _terms_passed(
    arguments: Sequence[tuple[str, Value]], grid: Sequence[Term] | None, layouts: Sequence[Layout]
) -> Iterator[Term]:
    yield from grid or ()
    for _, value in arguments:
        if isinstance(value, Tensor | Symbolic) and value.term:
            yield value.term
    for layout in layouts:
        yield from (layout.elements, *(layout.strides or ()))
