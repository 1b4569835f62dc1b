"""Questions about memory, asked of a solver and replayed before they are reported."""
