"""Everything that touches the running cluster."""
