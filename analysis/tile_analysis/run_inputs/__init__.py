"""The inputs for one run of a kernel, derived from the code and never by running it.

A *plan* (`records`) gives the arguments of a host function that launches the kernel or, where none can be called, those
of the launch itself with its grid. The *run comment*, `# tile-lsp: run n=1000`, lets the user give any of those. A
value is *open* while it still has unknowns in it, and to *choose* is to give each unknown leaf a number or a dtype.

`planner` takes these steps:

1. `starting_launch` picks the launch that tells most about the kernel. `calls` finds the candidates.
2. If a wrapper makes that launch, `wrapper_ranks` and `wrapper_sizes` choose the wrapper's inputs, and the wrapper is
   evaluated again with them.
3. `scalars`, `grids` and `tensor_plans` choose what the kernel still needs: numbers, dtypes, sizes and index values.
4. `function_arguments` reads those choices back into the arguments of the functions that `called_functions` allows.
5. `call_plans`, with `function_plans` and `given_arguments`, and `launch_plans` spell the result for the job.
"""
