"""Intervals and changepoints, on plain numbers."""
