"""What each op, operator and other `tl.` name means, as Markdown for hover and the docs' op table."""

_EXACT = "The model is exact reals, without rounding, overflow or NaN."
_APPROXIMATE = "The model is the exact real function; the GPU may use a fast approximation."
_WRAPS = "Integers wrap around at their width, often 32 bits; the model has unbounded integers and exact reals."
_ANY_ORDER = "The model is exact reals, so it leaves out rounding, which depends on the order in which lanes combine."
_AXIS = "along `axis`, or over all lanes if it is `None`; `keep_dims` leaves size 1 in place of a reduced axis"
_OLD_VALUE = "Returns the old values; a lane where `mask` is false touches no memory and its result is undefined."
_UNCHECKED = "Nothing checks the promise, and a false one can give wrong results."
_ALIGNED_START = "The last offset must be a multiple of 16 bytes."
_REPEATABLE = "Equal inputs give equal numbers, so give each lane of each program its own offset."

_OPERATORS = {
    "+": f"Lane-wise sum after broadcasting; adding to a pointer moves it by elements, not bytes. {_WRAPS}",
    "-": f"Lane-wise difference after broadcasting; an integer taken from a pointer moves it back. {_WRAPS}",
    "*": "Lane-wise product after broadcasting; a constexpr of the tile's kind adopts its dtype, but a run-time "
    f"scalar can widen it. {_WRAPS}",
    "/": "Lane-wise float division: integers, fp16 and bf16 all give fp32. "
    "The model is exact reals; the GPU's fp32 quotient may not be correctly rounded.",
    "//": "Lane-wise quotient of integers of one signedness. On tensors it truncates toward zero, so `-7 // 2` is "
    "`-3`; between constexprs it floors to `-4`, as in Python. Dividing by zero is undefined.",
    "%": "Lane-wise remainder. On tensors it takes the sign of the left operand, so `-7 % 2` is `-1`; between "
    "constexprs it is `1`, as in Python. Dividing an integer by zero is undefined.",
    "&": "Lane-wise AND of masks, or of the bits of integers. "
    "It binds tighter than a comparison, so write `(i < m) & (j < n)`.",
    "|": "Lane-wise OR of masks, or of the bits of integers. "
    "It binds tighter than a comparison, so write `(i < m) | (j < n)`.",
    "^": "Lane-wise exclusive OR of the bits of integers. On masks it is true where exactly one side is.",
    "<<": "Shifts each integer lane left, dropping the bits that leave its width; the model keeps them. "
    "A count that is negative, or not below the width, gives an undefined lane.",
    ">>": "Shifts each integer lane right, filling with the sign bit if signed and with zeros if not. It rounds "
    "down, unlike `//`. A count that is negative, or not below the width, gives an undefined lane.",
    **{
        sign: f"A mask, true where the left lane {relation} the right one, after broadcasting and promotion. "
        f"The model has no NaN; on the GPU a NaN on either side gives {'true' if sign == '!=' else 'false'}."
        for sign, relation in [
            ("<", "is below"),
            ("<=", "is at most"),
            (">", "is above"),
            (">=", "is at least"),
            ("==", "equals"),
            ("!=", "differs from"),
        ]
    },
    "and": "True where both masks are. A run-time left side never skips the right one; on tiles, write `&`.",
    "or": "True where either mask is. A run-time left side never skips the right one; on tiles, write `|`.",
    "not": "Negates each lane of a mask, or a constexpr as in Python. Test an integer tensor with `x == 0` instead.",
    "~": "Negates each lane of a mask, or flips every bit of an integer. On a signed integer that is `-x - 1`.",
    "neg": "Changes the sign of each lane. Unsigned integers wrap around, and the lowest signed one stays negative.",
    "[]": "Each `None` inserts an axis of size 1 and each `:` keeps one, so `x[:, None]` turns `[N]` into `[N, 1]`. "
    "Brackets cannot pick an element or a sub-range of a tile.",
    **{
        name: f"Lane-wise `x {sign} y`. {_WRAPS} "
        "`sanitize_overflow=False` exempts it from the overflow check of debug builds."
        for name, sign in [("add", "+"), ("sub", "-"), ("mul", "*")]
    },
    "tensor.logical_and": "True where both this mask and `other` are, after broadcasting.",
    "tensor.logical_or": "True where this mask, `other` or both are, after broadcasting.",
}

_CREATION = {
    "program_id": "This program's index along grid `axis` (0, 1 or 2), from 0 to `num_programs(axis) - 1`. It is an "
    "int32 scalar, so offsets built from it wrap around at `2**31` unless it is widened first.",
    "num_programs": "The size of the launch grid along `axis`, as an int32 scalar. An axis the grid omits has size 1.",
    "arange": "An int32 tile whose lane `i` is `start + i`, stopping before `end`. "
    "Both bounds are constexprs, and `end - start` must be a power of two.",
    "full": "A tile with `value`, converted to `dtype`, in every lane. Each size in `shape` is a constexpr power of 2.",
    "zeros": "A tile with 0 of type `dtype` in every lane. Each size in `shape` is a constexpr power of 2.",
    "zeros_like": "0 in every lane, with the shape and dtype of `input`. The values in `input` play no part.",
    "to_tensor": "Makes a scalar tensor of the constant `x`; a tensor passes through. "
    "The value picks the dtype: int1 for a bool, and int32 or fp32 for a number that fits.",
    "cast": "Converts each lane of `input` to `dtype`, or with `bitcast` rereads its bits at the same width. Floats "
    "truncate toward zero into integers and narrowed integers keep their low bits, but a cast to int1 tests `!= 0`. "
    "The model keeps a float's exact value; the GPU narrows it to the nearest, ties to even, unless "
    '`fp_downcast_rounding="rtz"`.',
}

_MEMORY = {
    "load": "Each lane reads the element at its `pointer`, which must be in bounds wherever `mask` is true. "
    "Elsewhere nothing is read and the lane is `other`, or undefined without `other`.",
    "store": "Each lane writes `value`, silently converted to the element type, at its `pointer`. A lane where `mask` "
    "is false writes nothing; all others must be in bounds. If lanes share an address, which one wins is undefined.",
    "make_block_ptr": "A window of size `block_shape` at `offsets` in a tensor of size `shape`: index `i` lies at "
    "`base + sum(i * strides)`. Only the axes in an access's `boundary_check` are tested against `shape`. "
    "`order` is a layout hint and changes no address.",
    "advance": "A new block pointer: the window of `base` moved by `offsets`, in elements per axis. "
    "`base` itself does not move, so assign the result.",
    "atomic_add": f"Each lane adds `val` to the element at `pointer` in one indivisible step. {_OLD_VALUE} "
    "The model is exact reals; on the GPU a float total varies with the order of arrival.",
    **{
        f"atomic_{name}": f"Each lane replaces the element at `pointer` with {new}, in one indivisible step. "
        + _OLD_VALUE
        for name, new in [
            ("max", "the larger of it and `val`"),
            ("min", "the smaller of it and `val`"),
            ("and", "the bitwise AND of it and `val`"),
            ("or", "the bitwise OR of it and `val`"),
            ("xor", "the bitwise exclusive OR of it and `val`"),
            ("xchg", "`val`"),
        ]
    },
    "atomic_cas": "In one indivisible step, each lane writes `val` at `pointer` if the element there has the bits of "
    "`cmp`. Returns the old values, whether or not it wrote. It has no mask, so every lane must be in bounds.",
    "atomic_load": "Each lane reads the element at `pointer` indivisibly; where `mask` is false it is undefined. "
    "By default it acquires: seeing a releasing write also shows the writes made before that one.",
    "atomic_store": "Each lane writes `val` at `pointer` indivisibly, or nothing where `mask` is false. "
    "By default it releases: a reader that acquires this value also sees the writes made before it.",
    "atomic_poll": "Holds the program while each lane rereads the integer at `pointer` until it sees `expected_value`. "
    "Returns a mask, false in the lanes that `timeout_ns` cut short. With no timeout it can wait forever.",
}

_DESCRIPTORS = {
    **dict.fromkeys(
        ["make_tensor_descriptor", "_experimental_make_tensor_descriptor"],
        "A view of a tensor of size `shape`, accessed in blocks of `block_shape`: index `i` lies at "
        "`base + sum(i * strides)`. Every axis is checked against `shape`, so accesses need no mask. "
        "The last stride must be 1; `base` and the other strides must be aligned to 16 bytes.",
    ),
    **dict.fromkeys(
        ["load_tensor_descriptor", "descriptor.load"],
        "Reads the block that starts at `offsets`, counted in elements, not blocks. "
        f"{_ALIGNED_START} "
        "Lanes outside the descriptor's `shape` hold its padding, 0 by default.",
    ),
    **dict.fromkeys(
        ["store_tensor_descriptor", "descriptor.store"],
        "Writes `value`, of exactly the block's shape, starting at `offsets`, counted in elements. "
        f"{_ALIGNED_START} Lanes outside the descriptor's `shape` write nothing, if a row is a multiple of 16 bytes "
        "long; otherwise NVIDIA's TMA may write on to the next such multiple.",
    ),
    **{
        f"descriptor.atomic_{name}": f"Each element of the block at `offsets` becomes the {new} of itself and its "
        "lane of `value`, atomically. No old values come back."
        for name, new in [
            ("add", "sum"),
            ("min", "minimum"),
            ("max", "maximum"),
            ("and", "bitwise AND"),
            ("or", "bitwise OR"),
            ("xor", "bitwise exclusive OR"),
        ]
    },
    "descriptor.gather": "Lane `[i, j]` reads row `x_offsets[i]`, column `y_offset + j`; the descriptor's block must "
    "be one row. Lanes outside its `shape` hold padding.",
    "descriptor.scatter": "Writes `value[i, j]` to row `x_offsets[i]`, column `y_offset + j`; the descriptor's block "
    "must be one row. Lanes outside its `shape` write nothing. If a row repeats, which write wins is undefined.",
}

_ELEMENTWISE = {
    **{
        name: f"Each lane becomes {value}, in fp32 or fp64 only. {_APPROXIMATE} {edge}".rstrip()
        for name, value, edge in [
            ("exp", "`e**x`", "`-inf` gives 0, and fp32 overflows above about 88.7."),
            ("exp2", "`2**x`", "`-inf` gives 0, and fp32 overflows from 128."),
            ("log", "the base-e logarithm of `x`", "On the GPU, 0 gives `-inf` and a negative lane NaN."),
            ("log2", "the base-2 logarithm of `x`", "On the GPU, 0 gives `-inf` and a negative lane NaN."),
            ("sqrt", "the square root of `x`", "On the GPU, a negative lane gives NaN."),
            ("rsqrt", "`1 / sqrt(x)`", "On the GPU, 0 gives `inf` and a negative lane NaN."),
            ("sin", "the sine of `x` radians", ""),
            ("cos", "the cosine of `x` radians", ""),
            ("erf", "the Gauss error function of `x`, between -1 and 1", ""),
            ("sigmoid", "`1 / (1 + exp(-x))`", "`-inf` gives 0."),
        ]
    },
    "floor": "Rounds each fp32 or fp64 lane of `x` down to a whole number. The result is still a float.",
    "ceil": "Rounds each fp32 or fp64 lane of `x` up to a whole number. The result is still a float.",
    "sqrt_rn": "The square root of each fp32 lane of `x`, correctly rounded. In exact reals it equals `sqrt`.",
    "div_rn": "Lane-wise `x / y` in fp32, correctly rounded. In exact reals it equals `/`.",
    "fdiv": "Lane-wise `x / y` on floats. `ieee_rounding` gives a correctly rounded quotient in Triton 3.9, but 3.6 "
    f"ignores it; `div_rn` always does. {_EXACT}",
    "fma": "Lane-wise `x * y + z`, rounded once instead of twice. In exact reals the two are the same.",
    "abs": "The magnitude of each lane of `x`, in the same dtype. The lowest signed integer does not fit "
    "once negated, so it wraps around to itself.",
    "umulhi": "The upper half of each double-width product `x * y`, with both read as unsigned 32- or 64-bit integers.",
    "clamp": "Lane-wise `minimum(maximum(x, min), max)`; a lane where `min > max` is undefined. "
    "The model has no NaN; on the GPU a NaN in `x` is sure to survive only with `propagate_nan=tl.PropagateNan.ALL`.",
    **{
        name: f"The {which} of `x` and `y` in each lane, after broadcasting; to reduce a tile, use `tl.{name[:3]}`. "
        "The model has no NaN; on the GPU a number beats a NaN unless `propagate_nan=tl.PropagateNan.ALL`."
        for name, which in [("maximum", "larger"), ("minimum", "smaller")]
    },
    "where": "Each lane is `x` if `condition` holds there and `y` if not, after broadcasting and promotion. "
    "Both sides are computed first, so it cannot guard a load: give the load a `mask`.",
    "cdiv": "`(x + (div - 1)) // div`: how many blocks of size `div` cover `x`. "
    "On tensors it is the ceiling only for `x >= 0` and `div > 0`, and the sum can wrap around.",
    "swizzle2d": "Maps cell `(i, j)` of a `size_i` by `size_j` grid to another, one to one. Cells taken in row-major "
    "order come out walking down the columns of each band of `size_g` rows, so nearby programs share cached data.",
    "libdevice": "A lane-wise function of the GPU vendor's math library, chosen by the operands' dtypes. "
    "The model is exact reals, without the library's rounding error or NaN.",
    "inline_asm_elementwise": "Runs the assembly `asm` on `pack` lanes of the broadcast `args` at a time, giving one "
    "tile per entry of `dtype`. With `is_pure`, the compiler may drop or merge calls. The model cannot see into `asm`.",
    "map_elementwise": "Calls the jit function `scalar_fn` on each lane of the broadcast `args`, or on `pack` lanes "
    "at once. The function sees scalars, so an `if` in it decides lane by lane.",
}

_HINTS = {
    "multiple_of": "Returns `input`, promising that each run of consecutive values along axis `d` starts at a "
    f"multiple of `values[d]`; a scalar is its own run. {_UNCHECKED}",
    "max_contiguous": "Returns `input`, promising that along axis `d` it rises by 1 per lane within each aligned "
    f"group of `values[d]` lanes. {_UNCHECKED}",
    "max_constancy": "Returns `input`, promising that along axis `d` it does not change within each aligned group "
    f"of `values[d]` lanes. {_UNCHECKED}",
    "expect_zero": "Returns `x`, claiming that it is 0 wherever `mask` is true. "
    "Only debug builds test the claim, and the float sanitizer forces those lanes to 0.",
    "assume": f"Promises the optimizer that the scalar `cond` holds here. {_UNCHECKED}",
    "debug_barrier": "Every thread of this program waits here for the rest, which orders its memory accesses before "
    "the barrier ahead of those after. It orders nothing between programs.",
    "device_assert": "Aborts the kernel with `msg` if `cond` is false in a lane that `mask` keeps. "
    "It runs only in debug builds, as with `TRITON_DEBUG=1`, so it guards nothing otherwise.",
    "device_print": "Prints `prefix` and each lane of `args` while the kernel runs. Lines come in no fixed order.",
    "static_print": "Prints `values` during compilation, so a cached kernel prints nothing. "
    "A tensor shows its dtype and shape, not its lanes.",
    "static_assert": "Fails compilation with `msg` if the constexpr `cond` is false. "
    "It fires even under a run-time `if`, but not in the untaken arm of a constexpr one.",
}

_CONTROL = {
    "range": "A run-time loop from `arg1` up to but not including `arg2` by `step`, or from 0 to a lone `arg1`. "
    "The counter is a tensor, and variables carried between passes must keep their dtype and shape. "
    "The other parameters only tune scheduling.",
    "static_range": "A loop with the bounds of `range`, all constexpr, that is unrolled during compilation. "
    "The counter is a constexpr, and variables may change type between passes.",
    "condition": "The `while` test `arg1`, unchanged in meaning. "
    "`disable_licm` keeps loop-invariant work inside the loop.",
    "async_task": "A `with` block whose ops are assigned to the warp groups `task_ids`, for warp specialization.",
    "constexpr": "A `value` fixed at compile time, with Python's arithmetic. As a parameter's annotation, it compiles "
    "one kernel per value. A local stays constant only if annotated: plain assignment makes a number a tensor.",
    "constexpr_function": "Marks the Python function `f` to run during compilation, from constexprs to a constexpr.",
    "aggregate_replace": "A new aggregate whose fields come from `changes` if named there and from `instance` if not. "
    "`instance` stays as it was.",
}

_MATMUL = {
    "dot": "Lane `[m, n]` is `acc[m, n]`, if given, plus the sum over `k` of `input[m, k] * other[k, n]`; leading "
    "axes are batches. One undefined lane spoils a whole row or column, so load with `other=0`. The model is exact "
    "reals, without summation order or tf32, the default for fp32 on NVIDIA GPUs (see `input_precision`).",
    "dot_scaled": "Like `dot`, after `lhs` and `rhs` are decoded by `lhs_format` and `rhs_format` and each group of "
    "lanes along K is multiplied by its entry of `lhs_scale` or `rhs_scale`. A uint8 scale `s` means `2**(s - 127)`, "
    f"or NaN at 255, and `e2m1` holds two values per byte. {_EXACT}",
}

_RANDOM = {
    **{
        name + suffix: f"{count} per lane, {spread}, computed from `seed` and `{offset}`. {_REPEATABLE}"
        for name, kind, spread in [
            ("rand", "fp32", "uniform in `[0, 1)`"),
            ("randn", "fp32", "normal with mean 0 and variance 1"),
            ("randint", "uint32", "uniform over all bit patterns"),
        ]
        for suffix, count, offset in [
            ("", f"One pseudo-random {kind}", "offset"),
            ("4x", f"A tuple of four pseudo-random {kind} values", "offsets" if name == "rand" else "offset"),
        ]
    },
    "philox": "Scrambles each lane's counters `c0` to `c3` with `n_rounds` rounds of Philox, keyed by `seed`. "
    "Returns four unsigned words as wide as the counters; equal inputs give equal words.",
    "philox_impl": "`philox` on unsigned counters `c0` to `c3`, with its key given as the two words `k0` and `k1`.",
    "uint_to_uniform_float": "Scales each 32- or 64-bit integer lane of `x` to an fp32 in `[0, 1)`. "
    "A word and its bitwise complement give the same float.",
    "pair_uniform_to_normal": "Returns `(r * cos(t), r * sin(t))`, with `r = sqrt(-2 * log(u1))` and "
    "`t = 2 * pi * u2`: two standard normals from two uniform lanes. `u1` is first raised to at least `1e-7`.",
}

_REDUCTIONS = {
    "sum": f"Adds up `input` {_AXIS}. Narrow integers can widen to 32 bits, but by default fp16 stays "
    f"fp16; masked-off lanes count too, so load with `other=0`. {_ANY_ORDER}",
    **{
        name: f"The {which} lane of `input` {_AXIS}. Narrow types widen to 32 bits; with `return_indices` they need "
        "not, and the index comes too, the lowest on a tie by default. The model has no NaN, and masked-off lanes "
        f'count, so load floats with `other={neutral}float("inf")`.'
        for name, which, neutral in [("max", "largest", "-"), ("min", "smallest", "")]
    },
    **{
        name: f"The int32 index of the {which} lane of `input` along `axis`. The lowest index wins a tie; with "
        "`tie_break_left=False`, any tied one may. The model has no NaN; one makes the GPU's answer unreliable."
        for name, which in [("argmax", "largest"), ("argmin", "smallest")]
    },
    "xor_sum": f"The bitwise exclusive OR of the integers in `input` {_AXIS}. A lane of 0 has no effect.",
    "reduce_or": f"The bitwise OR of the integers in `input` {_AXIS}. On a mask, it tells whether any lane is true.",
    "reduce": "Folds `input`, a tile or a tuple of tiles of one shape, along `axis` with the jit function "
    "`combine_fn`. Lanes meet in no fixed order, so the function must be associative and commutative.",
    **{
        name: f"Lane `i` along `axis` is the {total} of `input` from lane 0 through `i`, or from `i` to the end "
        f"with `reverse`. An undefined lane spoils every result that includes it. {_ANY_ORDER}"
        for name, total in [("cumsum", "sum"), ("cumprod", "product")]
    },
    "associative_scan": "Lane `i` along `axis` folds `input` from lane 0 through `i` with the jit function "
    "`combine_fn`, or from the end back to `i` with `reverse`. The grouping is not fixed, so the function must be "
    "associative. A tuple of tiles is scanned together.",
    "sort": "The lanes of `x` in rising order along the last axis, the only `dim` allowed, or falling with "
    "`descending`. Masked-off lanes are sorted in with the rest. The model has no NaN; one can break the order.",
    "topk": "The `k` largest lanes of `x` along the last axis, largest first, without their indices; where "
    "`descending=False` exists, it gives the smallest. `k` is a power of two, and narrow types can widen to 32 bits. "
    "The model has no NaN.",
    "bitonic_merge": "Sorts `x` along the last axis, falling if `descending`, provided each row is bitonic: it rises "
    "then falls, or is a rotation of such a row. Other rows may come out unsorted.",
    "softmax": "`exp(x - max(x))` over its sum, both reduced along `dim`, which defaults to axis 0, not the last. "
    "Pad with `-inf`, which gets weight 0. The model is exact reals, without the approximate `exp` or the NaN that "
    "a row of only `-inf` gives.",
    "histogram": "An int32 tile of `num_bins` lanes, where lane `b` counts the lanes of the rank-1 `input` that equal "
    "`b`. Lanes where `mask` is false are not counted.",
}

_VIEWS = {
    "expand_dims": "`input` with a new axis of size 1 at `axis`, or at each of several. Positions count in the result.",
    "unsqueeze": "`x` with a new axis of size 1 at position `dim` of the result. The lanes keep their order.",
    "squeeze": "`x` without axis `dim`, which must have size 1. The lanes keep their order.",
    "permute": "Axis `i` of the result is axis `dims[i]` of `input`. Lanes move and keep their values.",
    "trans": "Lane `[i, j]` is `input[j, i]`, on the last two axes. Given `dims`, it acts as `permute`.",
    "reshape": "The lanes of `input`, in row-major order, laid out as `shape`, which must hold as many. "
    "With `can_reorder`, their order is undefined.",
    "view": "The lanes of `input` laid out as `shape`. The model keeps row-major order, but the compiler may "
    "shuffle them; `reshape` does not by default.",
    "ravel": "The lanes of `x` as a rank-1 tile, in row-major order. With `can_reorder`, their order is undefined.",
    "tensor.item": "The only lane of a one-element tile, as a scalar. It is still a run-time value.",
    "broadcast_to": "Repeats `input` along its axes of size 1 to fill `shape`. Every other size must already match.",
    "broadcast": "Returns `input` and `other` at their common shape. "
    "Axes line up from the right, and one of size 1 repeats to match.",
    "interleave": "Along the last axis, which doubles, lane `2 * i` is `a[i]` and lane `2 * i + 1` is `b[i]`.",
    "join": "Pairs `a` and `b`, after broadcasting, on a new last axis of size 2: `a` at index 0 and `b` at 1. "
    "`split` undoes it.",
    "split": "Two tiles: the lanes of `a` at index 0 and at index 1 of its last axis, which must have size 2 and is "
    "dropped. It undoes `join`.",
    "cat": "The lanes of `input`, then those of `other`, which has the same shape, in one tile. "
    "With `can_reorder`, their order is undefined.",
    "flip": "Mirrors `x` along `dim`: of `n` lanes, lane `i` takes the value of lane `n - 1 - i`.",
    "gather": "Each lane of `index` picks a position of `src` along `axis`: with `axis=0`, lane `[i, j]` is "
    "`src[index[i, j], j]`. It reads a tile, not memory, and Triton promises nothing for an index out of range.",
}

_DTYPES = {
    "int1": "The boolean type of masks and comparisons. Arithmetic between two of them stays 1 bit wide.",
    **{
        f"int{bits}": f"A signed {bits}-bit integer, from `-2**{bits - 1}` to `2**{bits - 1} - 1`. "
        "It wraps around on the GPU; the model's integers are unbounded."
        for bits in (8, 16, 32, 64)
    },
    **{
        f"uint{bits}": f"An unsigned {bits}-bit integer, from 0 to `2**{bits} - 1`. "
        "It wraps around on the GPU; the model's naturals are unbounded."
        for bits in (8, 16, 32, 64)
    },
    **{
        name: f"A float with {exponent} exponent bits and {fraction} fraction bits, {note}. {_EXACT}"
        for name, exponent, fraction, note in [
            ("float16", 5, 10, "finite up to 65504"),
            ("bfloat16", 8, 7, "with about the range of fp32 but only 2 to 3 decimal digits"),
            ("float32", 8, 23, "exact for whole numbers up to `2**24`"),
            ("float64", 11, 52, "exact for whole numbers up to `2**53`"),
            ("float8e4nv", 4, 3, "finite up to 448 and without infinities"),
            ("float8e4b8", 4, 3, "an AMD format with exponent bias 8"),
            ("float8e4b15", 4, 3, "with exponent bias 15, so its magnitudes stay below 2"),
            ("float8e5", 5, 2, "finite up to 57344"),
            ("float8e5b16", 5, 2, "an AMD format with exponent bias 16"),
        ]
    },
    "pi32_t": "Short for `pointer_type(int32)`.",
    "void": "The type of an op that gives no value.",
}

_TYPES = {
    "dtype": "The class of types such as `float32`. A dtype is known at compile time, so a test on one is a constexpr.",
    "pointer_type": "The type of an address of an `element_ty`. "
    "Offsets from it count elements, and with `const` nothing can be stored through it.",
    "block_type": "The type of a tile: one element type and a shape fixed at compile time.",
    "constexpr_type": "The type of a constexpr. It includes the value, so unequal constants have unequal types.",
    "function_type": "The compiler's record of a jit function's parameter and result types.",
    "tuple_type": "The type of a `tuple`: one type per item, and the field names if it has any.",
    "tensor_descriptor_type": "The type of a `tensor_descriptor`, which fixes its element type and block shape.",
    "nv_tma_desc_type": "The type of a kernel argument that points to an NVIDIA TMA descriptor built on the host.",
    "const": "Annotates a pointer parameter as read-only, so a store through it fails to compile. "
    "For a compile-time value, use `constexpr`.",
    "tensor": "A run-time value of one program: a scalar, or a tile of lanes with one dtype and a fixed shape. "
    "Ops make new tensors and never change one in place.",
    "tensor_descriptor": "A view of a tensor in memory, read and written a block at a time with every axis "
    "bounds-checked. `make_tensor_descriptor` builds one.",
    "tuple": "A sequence whose length is fixed at compile time. Its items may differ in type; indices are constexprs.",
    "slice": "The `start:stop:step` of a subscript in a kernel. A tile accepts only the bare `:`.",
    "PropagateNan": "What `maximum`, `minimum` and `clamp` do with a NaN: `ALL` passes it on, and `NONE`, the default, "
    "need not. The model has no NaN, so there the two agree.",
    "TRITON_MAX_TENSOR_NUMEL": "The most lanes that one tile may have: `2**20`.",
    "str_to_ty": "The type that `name` spells in a kernel signature, such as `*fp32` for a pointer to fp32.",
}

_MODULES = {
    "core": "The module of the basic types and of the ops built into the compiler. `tl` re-exports most of it.",
    "standard": "The module of ops that are themselves jit functions, such as `sum`, `sort` and `softmax`.",
    "math": "The module of lane-wise math. `tl.math.exp` and `tl.exp` are one op, and so on for the other shared ones.",
    "random": "The module of Philox generators. They keep no state: each number is a function of a seed and an offset.",
    "extra": "The package of vendor-specific ops, including `libdevice`.",
    "semantic": "The compiler's own typing, promotion and broadcasting rules. Kernels do not call it.",
    "target_info": "The module of compile-time questions about the target GPU, such as `is_cuda()` and `is_hip()`.",
}

MEANINGS: dict[str, str] = {
    **_OPERATORS,
    **_CREATION,
    **_MEMORY,
    **_DESCRIPTORS,
    **_ELEMENTWISE,
    **_HINTS,
    **_CONTROL,
    **_MATMUL,
    **_RANDOM,
    **_REDUCTIONS,
    **_VIEWS,
    **_DTYPES,
    **_TYPES,
    **_MODULES,
}
