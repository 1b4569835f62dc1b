"""Which of the project's files a run needs, found by reading them."""
