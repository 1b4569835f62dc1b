"""Files, settings and the user's environment."""
