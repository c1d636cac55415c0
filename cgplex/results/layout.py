"""The names in an output folder."""

RECORDS = ".cgplex"
"""The hidden folder by which an output folder knows its own files."""

TABLES = IMAGES, OBJECTS = "images.csv", "objects.csv"

# An image's results, with {} for its name. The first two end in .png or .tif.
MASK = "masks/{}"
DISAGREEMENT = "disagreement/{}"
OVERLAY = "overlays/{}.jpg"
ROI_SET = "outlines/{}_RoiSet.zip"
GEOJSON = "outlines/{}.geojson"

RESULT_FOLDERS = "masks", "overlays", "outlines", "disagreement"
