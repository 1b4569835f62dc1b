"""Checks whole files, incrementally, by driving the layers below."""
