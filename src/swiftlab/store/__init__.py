"""Run folders: how they are saved, checked and read."""
