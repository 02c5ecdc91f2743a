"""Keeps secrets out of every output, and users' text as text."""
