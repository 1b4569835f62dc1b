"""`shape-mismatch`: shapes that do not fit, or a size that is not a power of two."""

from tile_analysis.fixes import keep_dims, move_mask, transpose
from tile_analysis.model.findings import Code
from tile_analysis.rules.reduced_axes import rows_taken_for_columns
from tile_analysis.rules.rule import Page, Rule

PAGE = Page(
    summary="Shapes that do not fit, or a size that is not a power of two",
    severity="error",
    explanation=(
        "Two different constexprs that must be equal are an error if a launch or a config separates them. With no "
        "launch in sight they are a warning that states the condition, and a `tl.static_assert` or a constexpr `if` "
        "around the op settles it. An early `return` does not: Triton still compiles what follows. A mask that has "
        "the tile's sizes on other axes is called that, and a quick fix moves it. In Triton 3.4 to "
        "3.8, `tl.softmax` along any axis but the first broadcasts wrongly without `keep_dims=True`: where the sizes "
        "happen to fit that is a warning, and under `any` a hint. Likewise `x - tl.max(x, axis=1)` lacks a "
        "`[:, None]`: that is a warning whatever the sizes, and a hint if one constexpr gives both."
    ),
    wrong="""
        grid = tl.arange(0, 16) + tl.arange(0, 32)
    """,
    right="""
        grid = tl.arange(0, 16)[:, None] + tl.arange(0, 32)[None, :]
    """,
)

RULE = Rule(
    code=Code.SHAPE_MISMATCH,
    page=PAGE,
    in_trace=rows_taken_for_columns,
    fixes=(keep_dims.actions, transpose.actions, move_mask.actions),
)
