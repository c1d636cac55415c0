"""Make the example folders in data/demo.

pip download --no-deps stardist==0.9.2
python scripts/make_demo_data.py stardist-0.9.2-*.whl
"""

import argparse
import io
import zipfile
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import data, feature, filters, measure, morphology, segmentation

DEMO = Path(__file__).resolve().parents[1] / "data" / "demo"

NUCLEI_CUTS = (0, 171, 341, 512)
NUCLEI_TEST = (2, 4, 9)

# The photograph has four rows of six coins. Each row is cut between its third and fourth.
COIN_ROWS = (0, 85, 151, 226, 303)
COIN_CUTS = (186, 180, 181, 210)
COIN_TEST = (3, 6)


def save(folder: Path, split: str, name: str, image: np.ndarray, mask: np.ndarray) -> None:
    for kind, pixels in (("images", image), ("masks", mask)):
        (folder / split / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / split / kind / f"{name}.png", optimize=True)


def make_nuclei(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        image, labels = (
            tifffile.imread(io.BytesIO(archive.read(f"stardist/data/images/{name}.tif")))
            for name in ("img2d", "mask2d")
        )
    assert image.max() <= 255, "the tiles are saved with 8 bits"
    spans = [slice(*ends) for ends in pairwise(NUCLEI_CUTS)]
    for number, tile in enumerate(product(spans, spans), 1):
        mask = segmentation.relabel_sequential(labels[tile])[0].astype(np.uint8)
        split = "test" if number in NUCLEI_TEST else "train"
        save(DEMO / "nuclei", split, f"nuclei_{number}", image[tile].astype(np.uint8), mask)


def outline_coins(image: np.ndarray) -> np.ndarray:
    """Flood the gradient from inside the coins and from well outside them."""
    background = ndimage.grey_opening(filters.gaussian(image, 1, preserve_range=True), size=71)
    bright = ndimage.median_filter(image, 3) > background + 45
    rough = ndimage.binary_fill_holes(bright | feature.canny(image, 2, 20, 40))
    regions = measure.label(morphology.opening(rough, morphology.disk(8)))
    round_ones = [r.label for r in measure.regionprops(regions) if r.solidity > 0.9]
    rough = morphology.convex_hull_object(np.isin(regions, round_ones))
    markers = np.where(ndimage.distance_transform_edt(rough) > 1.5, 2, 0)
    markers[ndimage.distance_transform_edt(~rough) > 5] = 1
    markers[:, -2:] = 1  # The last coin nearly touches the edge.
    without_relief = np.minimum(image - background, 60)
    coins = segmentation.watershed(filters.sobel(without_relief), markers) == 2
    return ndimage.median_filter(coins, 5)


def make_coins() -> None:
    image = data.coins()
    mask = outline_coins(image).astype(np.uint8) * 255
    assert measure.label(mask).max() == 24, "the photograph shows 24 coins"
    tiles = [
        (slice(*rows), columns)
        for rows, cut in zip(pairwise(COIN_ROWS), COIN_CUTS, strict=True)
        for columns in (slice(cut), slice(cut, None))
    ]
    for number, tile in enumerate(tiles, 1):
        split = "test" if number in COIN_TEST else "train"
        save(DEMO / "coins", split, f"coins_{number}", image[tile], mask[tile])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make the example folders in data/demo.")
    parser.add_argument("wheel", type=Path, help="the stardist wheel that holds the nuclei")
    make_nuclei(parser.parse_args().wheel)
    make_coins()
