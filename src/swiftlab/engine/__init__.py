"""The steps of a trial, on any back end and any clock."""
