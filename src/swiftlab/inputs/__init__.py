"""The files that users write: scenarios, variants and experiments."""
