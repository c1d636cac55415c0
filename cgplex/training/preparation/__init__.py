"""From a dataset to the problem that the search works on. Start at `problem`."""
