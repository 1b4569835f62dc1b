"""Instances of the classes that we can read: making them, their attributes, and calling them."""

from tile_analysis.launch import escapes, tensors
from tile_analysis.launch.host import Host
from tile_analysis.launch.values import Accessor, Arguments, Closure, HostClass, Kernel, Partial, Static
from tile_analysis.model.merging import choose
from tile_analysis.model.terms import TRUE, Kind, symbol
from tile_analysis.model.values import NONE, UNKNOWN, Const, Method, Symbolic, Value


def instantiate(host: Host, kind: HostClass, arguments: Arguments) -> Value:
    instance = host.opaque()
    host.classes[instance.term] = kind
    host.call(Partial(kind.find("__init__") or UNKNOWN, (instance,)), arguments)
    return instance


def class_member(host: Host, instance: Symbolic, name: str) -> Value:
    """An attribute that was not assigned on the instance itself."""
    kind = host.classes[instance.term]
    member = kind.find(name)
    if isinstance(member, Accessor):
        bound = Partial(member.function, (instance if member.is_property else kind,))
        return host.call(bound, Arguments([])) if member.is_property else bound
    if isinstance(member, Closure | Static):
        return Partial(member, (instance,)) if isinstance(member, Closure) else member.function
    if isinstance(member, Kernel):
        return member
    if name == "apply" and kind.find("backward") and not member:
        return Method(kind, name)
    if isinstance(member, Const) and not host.resolver.project.changes_attribute(host.scope.path, name):
        is_seen = instance.term not in host.exposed and all(isinstance(each, HostClass) for each in kind.bases)
        return member if is_seen else UNKNOWN
    if name == "__dict__":
        escapes.forget_attributes(host, instance.term, tensors_only=False)
    term = symbol(Kind.OPAQUE, f"{name}#{instance.term.atom}")
    host.inherited[term] = instance, name
    return Symbolic(term, term)


def assign_attribute(host: Host, owner: Symbolic, name: str, value: Value) -> None:
    # An attribute outlives the call that sets it, so it holds only under that call's own conditions.
    condition = host.condition_since(0)
    earlier = host.attributes.get((owner.term, name), UNKNOWN)
    host.attributes[owner.term, name] = value if condition == TRUE else choose(condition, value, earlier)


def call_instance(host: Host, instance: Symbolic, arguments: Arguments) -> Value:
    methods = host.classes[instance.term]
    return host.call(Partial(methods.find("__call__") or methods.find("forward") or UNKNOWN, (instance,)), arguments)


def call_inherited(host: Host, instance: Symbolic, name: str, arguments: Arguments) -> Value:
    """A method of a base that we cannot see, which is nearly always `torch.nn.Module`."""
    key, value = arguments.get(0, "name"), arguments.get(1, "tensor") or arguments.get(1, "param")
    if name in ("register_buffer", "register_parameter") and isinstance(key, Const) and value:
        assign_attribute(host, instance, str(key.value), value)
        return NONE
    only_moves = all(map(tensors.is_device, arguments.values))
    if name in ("cuda", "eval", "train", "requires_grad_") or (name == "to" and only_moves and arguments.is_complete):
        return instance
    escapes.forget_attributes(host, instance.term, tensors_only=True)
    escapes.escape(host, arguments)
    return instance if name in ("to", "half", "float", "double", "bfloat16") else UNKNOWN


def bases_of_self(host: Host) -> Value:
    """The instance's own bases, as a class whose methods are bound to it."""
    definition = host.frames[-1].definition
    instance = (
        host.scope.names.get(definition.signature.names[0]) if definition and definition.signature.names else None
    )
    kind = host.classes.get(instance.term) if isinstance(instance, Symbolic) else None
    while kind and not any(
        isinstance(each, Closure) and each.definition is definition for each in kind.members.values()
    ):
        kind = kind.sole_base
    if instance is None or kind is None or (base := kind.sole_base) is None:
        return UNKNOWN
    methods = {name: base.find(name) for name in base.names}
    return HostClass(
        {name: Partial(each, (instance,)) for name, each in methods.items() if isinstance(each, Closure)}, ()
    )
