"""An input that fails, as a run comment and as a test for pytest."""

import math
import re

from tile_analysis.run_inputs.records import (
    Plan,
    TensorPlan,
    dense_strides,
    is_float_tensor,
    span_of_tensor,
    spelt_arguments,
    spelt_call,
)
from tile_server.run.job.executions import Execution
from tile_server.run.job.inputs import UNMASKED_CELLS, torch_name_of
from tile_server.run.job.messages import Fault, Request

_COMMENT_PREFIX = "# tile-lsp: run"
_PARAMETER_IN_GRID = re.compile(r"\b(?!(?:if|else|and|or|not)\b)([A-Za-z_]\w*)\b(?!\()")
# What a call's text may use, and the import that supplies it.
_IMPORTS_OF_A_TEST = {
    "namedtuple(": "from collections import namedtuple",
    "tl.": "import triton.language as tl",
    "next_power_of_2(": "from triton import next_power_of_2",
    "TensorDescriptor(": "from triton.tools.tensor_descriptor import TensorDescriptor",
}
_AGAINST_TWIN = {
    "dense": ("{}.contiguous()", "torch.testing.assert_close({ours}, {theirs}, rtol=1e-2, atol=1e-2)"),
    "precision": (
        "{}.float()",
        "torch.testing.assert_close({ours}, {theirs}, rtol=5e-2, atol=5e-2, check_dtype=False)",
    ),
}


def comment_to_repeat(plan: Plan) -> str:
    """The run comment that gives a plan's inputs again. It goes above the kernel."""
    arguments = spelt_arguments(plan)
    if plan["function"]:
        entries = [f"call={spelt_call(plan['function'], arguments)}"]
    else:
        entries = [f"{name}={text}" for name, text in arguments.items()]
        entries += [f"grid=({', '.join(plan['grid'])})"] if all(size.isdigit() for size in plan["grid"]) else []
    if plan["seed"]:
        entries.append(f"seed={plan['seed']}")
    return f"{_COMMENT_PREFIX} {', '.join(entries)}"


def _contents(tensor: TensorPlan, shape: list[int]) -> str:
    """Code that makes a tensor of this shape with the plan's kind of contents."""
    count, fill, numbers = math.prod(shape), tensor["fill"], tensor["numbers"]
    options = f'device="cuda", dtype=torch.{torch_name_of(tensor["dtype"])}'
    if fill == "empty":
        return f"torch.empty({shape}, {options})"
    if fill == "full":
        return f"torch.full({shape}, {_spelt_number(numbers[0])}, {options})"
    if fill == "values":
        values = ", ".join(map(_spelt_number, numbers))
        return f"torch.tensor([{values}]).repeat({count})[:{count}].view({shape}).to({options})"
    if fill in ("randn", "rand", "masked") and is_float_tensor(tensor):
        made = f"torch.{'rand' if fill == 'rand' else 'randn'}({shape}, {options})"
        return f"({made} * {numbers[1]} + {numbers[0]})" if numbers else made
    low, high = (int(number) for number in (*numbers, 1, 10)[:2])
    flat = {
        "arange": f"(torch.arange({count}) * {high} + {low})",
        "distinct": f"(torch.randperm({high - low}).repeat({count})[:{count}] + {low})",
        "ascending": f"torch.linspace({low}, {high - 1}, {count})",
    }
    return f"{flat.get(fill, f'torch.randint({low}, {high}, [{count}])')}.view({shape}).to({options})"


def _spelt_number(number: float) -> str:
    return str(number).replace("inf", "torch.inf")


def _making(tensor: TensorPlan, variable: str) -> list[str]:
    """The statements that make one tensor."""
    shape, strides = tensor["shape"], tensor["strides"]
    if strides == dense_strides(shape):
        lines = [f"{variable} = {_contents(tensor, shape)}"]
    else:
        lines = [f"{variable} = {_contents(tensor, [span_of_tensor(tensor)])}.as_strided({shape}, {strides})"]
    if tensor["fill"] == "masked":
        lines.append(f"{variable}[..., :-{UNMASKED_CELLS}] = -torch.inf")
    return lines


def _call_text(request: Request, plan: Plan, arguments: dict[str, str]) -> str:
    function = plan["function"]
    if function is None:
        grid = ", ".join(_PARAMETER_IN_GRID.sub(r'meta["\1"]', size) for size in plan["grid"])
        keywords = ", ".join(f"{name}={text}" for name, text in arguments.items())
        return f"{request['kernel']}[lambda meta: ({grid})]({keywords})"
    if function["kind"] != "autograd":
        return spelt_call(function, arguments)
    given = function["defaults"] | arguments
    positional = ", ".join(given[name] for name in function["positional"] if name in given)
    return f"{function['name'].partition('.')[0]}.apply({positional})"


def pytest_to_repeat(request: Request, execution: Execution, fault: Fault, twin: str) -> str:
    """A test that fails by itself where torch can see the fault, and else under `tile-lsp run --function`."""
    plan = execution.plan
    function = plan["function"]
    path = function["path"] if function else str(request["kernel_path"])
    name = function["name"].partition(".")[0] if function else str(request["kernel"])
    module = request["modules"][path] or re.split(r"[\\/]", path)[-1].removesuffix(".py")
    variables = {tensor["name"]: re.sub(r"\W+", "_", tensor["name"]).strip("_") for tensor in plan["tensors"]}

    def call(suffix: str = "") -> str:
        arguments = {
            key: re.sub(r"TENSORS\['([^']*)'\]", lambda found: variables[found[1]] + suffix, text)
            for key, text in plan["arguments"].items()
            if key not in execution.entry.supplied
        }
        return _call_text(request, plan, arguments)

    def results(returned: str, suffix: str = "") -> str:
        parts = [returned] if execution.returned else []
        parts += [variables[updated] + suffix for updated in execution.updated if updated in variables]
        return f"[{', '.join(parts)}]"

    test, body = f"test_{name.strip('_').lower()}_on_the_shrunk_input", ["torch.manual_seed(0)"]
    body += [line for tensor in plan["tensors"] for line in _making(tensor, variables[tensor["name"]])]
    if twin in _AGAINST_TWIN:
        copied, check = _AGAINST_TWIN[twin]
        floats = {tensor["name"] for tensor in filter(is_float_tensor, plan["tensors"])}
        body += [
            f"{own}_twin = {copied.format(own) if key in floats else own}.clone()" for key, own in variables.items()
        ]
        body += [f"expected = {call('_twin')}", f"result = {call()}"]
        body.append(check.format(ours=results("result"), theirs=results("expected", "_twin")))
    elif fault["kind"] in ("nan", "poison") and "masked-off" not in fault["message"]:
        if fault["kind"] == "poison":
            body.append("torch.use_deterministic_algorithms(True, warn_only=True)  # `torch.empty` then gives NaNs.")
        body += [
            f"result = {call()}",
            f"torch.testing.assert_close({results('result')}, {results('result')})  # No NaN equals itself.",
        ]
    else:
        body += [f"# If this passes by luck, `tile-lsp run FILE --function {test} --sweep` shows the fault.", call()]
    imports = [statement for used, statement in _IMPORTS_OF_A_TEST.items() if used in call()]
    head = ["import torch", *imports, "", f"from {module} import {name}"]
    return "\n".join([*head, "", "", f"def {test}():", *(f"    {line}" for line in body)]) + "\n"
