"""The host's side of a command, which starts the runner. It begins with the standard library alone."""
