"""Swift's API, for what is not load: logging in, listing and deleting."""
