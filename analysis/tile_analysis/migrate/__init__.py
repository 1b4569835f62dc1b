"""Rewriting block pointers as plain pointers with masks."""
