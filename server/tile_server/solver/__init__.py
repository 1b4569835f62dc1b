"""z3, in this process or in one that can be killed."""
