"""Splitting, repairing and parsing Python source."""
