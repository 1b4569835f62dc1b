"""The abstract interpreter of host code, which finds what each launch passes."""
