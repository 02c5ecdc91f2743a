"""Resolves an experiment against a host into a plan. Nothing here does I/O."""
