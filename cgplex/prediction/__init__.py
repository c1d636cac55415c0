"""Prediction on files: masks, overlays, measurements and outlines. Start at `batch`."""
