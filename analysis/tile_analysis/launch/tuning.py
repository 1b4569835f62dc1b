"""What a kernel's decorators get wrong under every launch."""

from collections.abc import Iterator

from tile_analysis.launch.values import Autotune, Kernel
from tile_analysis.model.dialects import Dialect, Feature
from tile_analysis.model.findings import Code, Finding, Severity
from tile_analysis.ops import api
from tile_analysis.text.wording import did_you_mean

OPTIONS = frozenset(api.names("launch options"))


def decorator_faults(kernel: Kernel, dialect: Dialect | None) -> Iterator[Finding]:
    """A dialect of None stands for any version."""
    definition, names = kernel.function.definition, kernel.function.definition.signature.names
    if kernel.misplaced:
        message = "this decorator takes a jit function, so it must stand above `@triton.jit`"
        yield Finding(Code.AUTOTUNE_MISUSE, Severity.ERROR, kernel.misplaced, message)
    for at, layer in enumerate(kernel.layers):
        if not isinstance(layer, Autotune) or None in kernel.layers[at:] or definition.is_damaged:
            continue
        for option, name in layer.named_parameters:
            if name not in names and (option != "key" or (dialect and dialect.has(Feature.CHECKED_KEYS))):
                message = f"`{option}` names `{name}`, which is not a parameter of `{definition.name}`"
                yield Finding(Code.AUTOTUNE_MISUSE, Severity.ERROR, layer.span, message, help=did_you_mean(name, names))
        for config in () if layer.may_prune else layer.configs or ():
            for name in sorted(config.values.keys() - {*names, *OPTIONS}):
                message = f"the config sets `{name}`, which is not a parameter of `{definition.name}`"
                yield Finding(
                    Code.LAUNCH_MISMATCH, Severity.ERROR, config.span, message, help=did_you_mean(name, names)
                )
