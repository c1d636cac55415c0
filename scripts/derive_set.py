"""Make a changed copy of a set, for scripts/benchmark.py: data that nothing was tuned on.

    python scripts/derive_set.py SET COPY [--resplit] [--invert] [--zoom 2] [--scribble 0.02]
                                          [--count 200] [--mosaic 5000]

The last three change only the training split.
"""

import argparse
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import tifffile

import cgplex

Pair = tuple[np.ndarray, np.ndarray]


def zoomed(pair: Pair, zoom: float) -> Pair:
    image, labels = pair
    size = round(labels.shape[1] * zoom), round(labels.shape[0] * zoom)
    smooth = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return (
        np.atleast_3d(cv2.resize(image, size, interpolation=smooth)),
        cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT),
    )


def scribbled(pair: Pair, share: float, rng: np.random.Generator) -> Pair:
    """Strokes that stay within one label. Half are background, half of those near objects."""
    image, labels = pair
    inside = labels > 0
    near = cv2.dilate(inside.view(np.uint8), np.ones((21, 21), np.uint8)).view(bool) & ~inside
    strokes = np.zeros(labels.shape, np.uint8)
    for region in cycle([inside, near, inside, ~inside]):
        if np.count_nonzero(strokes) >= share * labels.size:
            return image, strokes
        start = np.array(np.unravel_index(rng.choice(np.flatnonzero(region)), labels.shape))
        end = start + rng.integers(-20, 21, 2)
        stroke = cv2.line(np.zeros_like(strokes), start[::-1].tolist(), end[::-1].tolist(), 1, 2)
        value = inside[tuple(start)]
        strokes[(stroke > 0) & (inside == value)] = 1 + value
    raise AssertionError


def turned(pair: Pair, turn: int) -> Pair:
    image, labels = (np.rot90(part[::-1] if turn // 4 % 2 else part, turn) for part in pair)
    return image, labels


def mosaic(pair: Pair, side: int) -> Pair:
    """The image mirrored until it fills a square. Labels repeat, so train it as semantic."""
    growth = [(0, max(side - n, 0)) for n in pair[1].shape]
    return np.pad(pair[0], [*growth, (0, 0)], "symmetric"), np.pad(pair[1], growth, "symmetric")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("--resplit", action="store_true", help="draw new training images")
    parser.add_argument("--invert", action="store_true")
    parser.add_argument("--zoom", type=float, default=1)
    parser.add_argument("--scribble", type=float, help="label only this share of the pixels")
    parser.add_argument("--count", type=int, help="turn and flip up to this many images")
    parser.add_argument("--mosaic", type=int, help="mirror each image up to this side")
    options, rng = parser.parse_args(), np.random.default_rng(0)

    dataset = cgplex.inspect(options.source).dataset
    pairs = [zoomed(sample.load(), options.zoom) for sample in dataset.samples]
    if options.invert:
        pairs = [(max(x.max() for x, _ in pairs) - image, labels) for image, labels in pairs]
    if options.resplit:
        pairs = [pairs[index] for index in rng.permutation(len(pairs))]
    size = len(dataset.split("train"))
    train, test = pairs[:size], pairs[size:]
    if options.count:
        train = [turned(p, n // size) for n, p in enumerate(islice(cycle(train), options.count))]
    for split, members in (("train", train), ("test", test)):
        for number, pair in enumerate(members):
            if split == "train" and options.mosaic:
                pair = mosaic(pair, options.mosaic)
            if split == "train" and options.scribble:
                pair = scribbled(pair, options.scribble, rng)
            for kind, pixels in (("images", pair[0]), ("masks", pair[1].clip(0).astype(np.uint16))):
                path = options.copy / split / kind / f"{number:03}.tif"
                path.parent.mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(path, pixels.squeeze(), compression="zlib")


if __name__ == "__main__":
    main()
