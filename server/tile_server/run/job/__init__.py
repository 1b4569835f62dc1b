"""The job. It runs in the user's Python, 3.10 or newer, with only Triton, torch and numpy.

`run.bundle` joins these modules into one script, so no two of them may define the same top-level name.
"""
