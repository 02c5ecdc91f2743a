"""The steps of a trial. They reach containers, time and load only through a `Lab`, and emit `Events`."""
