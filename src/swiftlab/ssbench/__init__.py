"""The drop-in ssbench-master command, and its reports."""
