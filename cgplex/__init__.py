"""Evolve short, readable OpenCV segmentation pipelines from a few annotated images."""

__version__ = "0.1.0"
