"""Notebooks. The rest of the server sees each as one Python document; this package translates, both ways."""
