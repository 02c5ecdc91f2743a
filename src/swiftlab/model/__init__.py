"""The frozen records that pass from one stage of a run to the next, and the errors that end one."""
