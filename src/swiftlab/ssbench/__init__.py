"""ssbench's command line, results format and reports."""
