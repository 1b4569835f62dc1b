"""The limits and checker rules of the verified subset."""
