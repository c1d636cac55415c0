"""The names in an output folder."""

from cgplex.dataset.records import RECORDS

DRAFTS = f"{RECORDS}/drafts"
REPLACED = f"{RECORDS}/replaced"
"""Where what `overwrite=True` displaces waits, in a numbered folder for each call."""

TABLES = IMAGES, OBJECTS = "images.csv", "objects.csv"

# An image's results, with {} for its name. The first two end in .png or .tif.
MASK = "masks/{}"
DISAGREEMENT = "disagreement/{}"
OVERLAY = "overlays/{}.jpg"
ROI_SET = "outlines/{}_RoiSet.zip"
GEOJSON = "outlines/{}.geojson"

RESULT_FOLDERS = "masks", "overlays", "outlines", "disagreement"
