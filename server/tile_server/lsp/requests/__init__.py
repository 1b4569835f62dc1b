"""The requests that are answered from a finished report, one file for each."""
