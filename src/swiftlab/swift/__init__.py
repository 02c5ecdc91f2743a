"""Calls Swift's and Keystone's APIs for all but the load: logging in, listing and deleting."""
