"""Reads and checks the files that users write: scenarios, variants and experiments."""
