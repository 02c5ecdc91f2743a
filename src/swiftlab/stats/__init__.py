"""Computes intervals and changepoints from plain numbers, with no I/O."""
