"""Where a lab's servers run. `interface` says what the rest of the code may ask of a back end."""
