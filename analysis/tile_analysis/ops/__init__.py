"""The operations of `triton.language`, one file per family."""
