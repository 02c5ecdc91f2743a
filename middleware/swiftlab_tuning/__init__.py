"""Filters that make OpenStack Swift's proxy cheaper. Each hooks into Swift as the pipeline is loaded."""
