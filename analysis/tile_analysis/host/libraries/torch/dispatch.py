"""From a call of torch, or of a tensor's method, to its rule."""

from dataclasses import replace

from tile_analysis.host import aliases, tensors
from tile_analysis.host.libraries.torch import in_place, runtime
from tile_analysis.host.libraries.torch.arguments import STRIDED
from tile_analysis.host.libraries.torch.registry import OPS, Call, Form, TorchOp
from tile_analysis.host.operators import over_choices
from tile_analysis.host.state import Host
from tile_analysis.host.values import Arguments, HostTensor
from tile_analysis.model.branch_merging import alternatives
from tile_analysis.model.storages import Maker
from tile_analysis.model.values import NONE, UNKNOWN, Choice, Symbolic, Value
from tile_analysis.symbolic import algebra

_PREFIXES = {"nn.functional.": Form.FUNCTIONAL, "Tensor.": Form.METHOD}
_MOST_ALTERNATIVES = 4
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input", "x2": "other"}


def method_named(name: str) -> TorchOp | None:
    """The rule for a tensor's method, if it has one."""
    return OPS.get((Form.METHOD, name))


def call_function(host: Host, path: str, arguments: Arguments) -> Value:
    """Call a function of torch. `path` is what follows `torch.`."""
    prefix = next((prefix for prefix in _PREFIXES if path.startswith(prefix)), "")
    op = OPS.get((_PREFIXES.get(prefix, Form.FUNCTION), path.removeprefix(prefix)))
    if op is None and path.startswith("nn."):
        runtime.hand_to_module(host, arguments)
    first, *rest = arguments.positional or [UNKNOWN]
    if op and op.takes_tensor and _is_one_of_few_tensors(first) and "out" not in arguments.keywords:
        results = over_choices(
            host, first, lambda arm: call_function(host, path, replace(arguments, positional=[arm, *rest]))
        )
        return (op.name.endswith("_like") and _one_allocation(host, results)) or results
    result = op and _apply(host, op, arguments)
    return result or aliases.unmodelled_call(host, path, arguments)


def _is_one_of_few_tensors(value: Value) -> bool:
    """As after `if not x.is_contiguous(): x = x.contiguous()`."""
    arms = alternatives(value) if isinstance(value, Choice) else []
    return 0 < len(arms) <= _MOST_ALTERNATIVES and all(map(tensors.as_tensor, arms))


def _one_allocation(host: Host, results: Value) -> HostTensor | None:
    """One of some new tensors, if they differ in nothing but their names."""
    arms = alternatives(results)
    made = [arm for arm in arms if isinstance(arm, HostTensor) and arm.is_whole and arm.contiguous]
    if not made or len(made) < len(arms):
        return None
    kinds = {(tensor.storage._replace(name=made[0].name), tensor.dtype, tensor.device) for tensor in made}
    is_new = made[0].storage.maker is Maker.TORCH and not made[0].storage.may_be
    are_alike = len(kinds) == 1 and all(tensors.have_same_shape(host, made[0], tensor) for tensor in made)
    return made[0] if is_new and are_alike else None


def call_method(host: Host, tensor: HostTensor, name: str, arguments: Arguments) -> Value:
    op = method_named(name)
    result = op and _apply(host, op, replace(arguments, positional=[tensor, *arguments.positional]))
    return result or aliases.unmodelled_call(host, name, arguments, tensor)


def _apply(host: Host, op: TorchOp, arguments: Arguments) -> Value | None:
    """Bind a call to its rule's signature, and apply the rule. None if it does not understand the call."""
    positional, keywords = list(arguments.positional), _keywords(op, arguments)
    out = keywords.pop("out", NONE)
    if op.takes_tensor:
        first = positional.pop(0) if positional else keywords.pop("input", None)
        if first is None:
            return None
        positional.insert(0, _as_input(host, op, first))
    if arguments.more_positional:
        if not op.takes_any_number:
            return None
        positional[op.takes_tensor :] = [arguments.as_shape or UNKNOWN]
    try:
        bound = op.signature.bind(Call(host, op.name), *positional, **keywords)
    except TypeError:
        return None
    if arguments.more_keywords:
        for name in op.optional:
            bound.arguments.setdefault(name, UNKNOWN)
    aliases.note_spreading(host, op.name, positional[:1])
    result = op.rule(*bound.args, **bound.kwargs)
    return result if result is None or out == NONE else _written_to(host, out, result)


def _keywords(op: TorchOp, arguments: Arguments) -> dict[str, Value]:
    """The keywords that bear on the result, under torch's own names where the call uses numpy's."""
    keywords = {}
    for name, value in arguments.keywords.items():
        if name not in op.ignores and (name, value) != ("layout", STRIDED):
            keywords[name if name in op.signature.parameters else _NUMPY_KEYWORDS.get(name, name)] = value
    return keywords


def _as_input(host: Host, op: TorchOp, value: Value) -> HostTensor:
    """The first argument as a tensor. If we do not know it to be one, it is an unknown one that may alias it."""
    tensor = tensors.as_tensor(value)
    if tensor and isinstance(value, Symbolic) and op.name.endswith("_like"):
        host.facts = host.facts.assume(algebra.negation(algebra.is_none(value.term)))  # Or torch would raise.
    return tensor or host.unseen(aliases.storages_in(host, [value])).tensor


def _written_to(host: Host, out: Value, result: Value) -> Value:
    """The result of a call with `out=`: that tensor itself, which torch first resizes if it must."""
    target = tensors.as_tensor(out)
    if target and isinstance(result, HostTensor) and tensors.have_same_shape(host, target, result):
        in_place.refill(host, target, result.storage.initial)
        return target
    aliases.disturb(host, out)
    return aliases.current(host, out) if target else aliases.untraced(host, [out])
