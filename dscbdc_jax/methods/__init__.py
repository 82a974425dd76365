"""One module for each method, with its loss, updates, `init` and `step`."""
