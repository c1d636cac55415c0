"""Time `cgplex predict` on one core, in CPU seconds and peak memory.

    python scripts/benchmark_predict.py files MODEL FOLDER 1 1000 10000
    python scripts/benchmark_predict.py mosaic MODEL FOLDER 2000 20000

`files` predicts that many copies of the folder's images. `mosaic` predicts one tiled RGB TIFF of
that side, pieced together from them. Flags after `--` go to `cgplex predict`. Needs Linux.
"""

import argparse
import csv
import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile
from time_commands import measure

from cgplex.dataset.names import find_images
from cgplex.io.images import read_image

TILE_PX = 256


def write_files(images: list[Path], count: int, folder: Path) -> None:
    for number, image in enumerate(islice(cycle(images), count)):
        shutil.copyfile(image, folder / f"{number:06}{image.suffix}")


def write_mosaic(images: list[Path], side_px: int, folder: Path) -> None:
    def as_tile(path: Path) -> np.ndarray:
        plane = read_image(path).pixels[0, :TILE_PX, :TILE_PX]
        missing = [(0, TILE_PX - length) for length in plane.shape[:2]]
        return np.pad(plane, [*missing, (0, 3 - plane.shape[2])], "symmetric")

    tiles = [as_tile(path) for path in images[:50]]
    tifffile.imwrite(
        folder / "mosaic.tif",
        cycle(tiles),
        shape=(side_px, side_px, 3),
        dtype=tiles[0].dtype,
        tile=(TILE_PX, TILE_PX),
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
    )


def time_prediction(model: str, inputs: Path, output: Path, flags: list[str]) -> str:
    usage = measure(
        ["-m", "cgplex", "predict", model, inputs, "-o", output, "--jobs=1", *flags], "."
    )
    figures = f"{usage.cpu_seconds:.2f} CPU s, {usage.megabytes:,.0f} MB"
    if not (output / "images.csv").exists():
        return figures
    with (output / "images.csv").open(encoding="utf-8") as file:
        return f"{figures}, {sum(int(row['count']) for row in csv.DictReader(file)):,} objects"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=("files", "mosaic"))
    parser.add_argument("model")
    parser.add_argument("folder")
    parser.add_argument("sizes", type=int, nargs="+")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    given = parser.parse_args(words[:split])
    write = write_files if given.kind == "files" else write_mosaic
    for size in given.sizes:
        with tempfile.TemporaryDirectory() as name:
            inputs = Path(name, "in")
            inputs.mkdir()
            write(find_images(given.folder), size, inputs)
            figures = time_prediction(given.model, inputs, Path(name, "out"), words[split + 1 :])
        print(f"{given.kind} {size}: {figures}", flush=True)


if __name__ == "__main__":
    main()
