"""What the analysis talks about: dtypes, terms, values, accesses and findings."""
