"""What the commands do: run, resume and report on experiments and suites, and serve a variant."""
