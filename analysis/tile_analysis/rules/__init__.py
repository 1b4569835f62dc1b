"""The diagnostic codes and their documentation."""
