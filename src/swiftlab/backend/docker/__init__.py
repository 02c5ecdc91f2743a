"""The back end of one Docker engine, around the services of compose.yaml."""
