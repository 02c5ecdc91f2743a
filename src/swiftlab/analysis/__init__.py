"""From saved trials to verdicts. Nothing here does I/O."""
