"""Cartesian genetic programming: the search for a pipeline."""
