"""What sends requests to a proxy: the built-in generator, and upstream ssbench."""
