"""Small synthetic images with known answers, and the command line run as a user runs it."""

import subprocess
import sys

import numpy as np
from PIL import Image

QUICK = {"generations": 25, "runs": 2, "jobs": 1}


def discs(seed, size=64, count=4, radius=7, touching=False, noise=14):
    """Bright discs on uneven, noisy ground: a uint8 image and its labels."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:size, :size]
    labels = np.zeros((size, size), np.uint16)
    centres = []
    while len(centres) < count:
        centre = rng.uniform(radius + 1, size - radius - 1, 2)
        if touching and len(centres) % 2:
            angle = rng.uniform(0, 2 * np.pi)
            centre = centres[-1] + 1.8 * radius * np.array([np.sin(angle), np.cos(angle)])
        others = centres[:-1] if touching and len(centres) % 2 else centres
        if all(np.hypot(*(centre - other)) > 2 * radius + 3 for other in others):
            centres.append(centre)
            labels[np.hypot(y - centre[0], x - centre[1]) <= radius] = len(centres)
    image = 40 + 50 * x / size + 60 * (labels > 0) + rng.normal(0, noise, labels.shape)
    return image.clip(0, 255).astype(np.uint8), labels


def scenes(seeds, **keywords):
    images, labels = zip(*(discs(seed, **keywords) for seed in seeds), strict=True)
    return list(images), list(labels)


def coloured(seed):
    """Red and blue discs, in a class map of the values 50 and 200."""
    _, labels = discs(seed)
    classes = np.choose(labels % 2 + (labels > 0) * 2 - (labels > 0), [0, 50, 200]).astype(np.uint8)
    tints = np.zeros((256, 3))
    tints[50], tints[200] = (70, 0, 0), (0, 0, 70)
    image = 90 + tints[classes] + np.random.default_rng(seed).normal(0, 14, (*classes.shape, 3))
    return image.clip(0, 255).astype(np.uint8), classes


def write_folder(folder, pairs):
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number, (image, mask) in enumerate(pairs):
        Image.fromarray(image).save(folder / "images" / f"{number}.png")
        Image.fromarray(mask).save(folder / "masks" / f"{number}.png")
    return folder


def binary_folder(folder, train=4, test=2):
    for split, seeds in (("train", range(train)), ("test", range(50, 50 + test))):
        pairs = [(image, np.uint8(labels > 0) * 255) for image, labels in map(discs, seeds)]
        if pairs:
            write_folder(folder / split, pairs)
    return folder


def command(*words):
    return [sys.executable, "-m", "cgplex", *map(str, words)]


def cgplex(*words, cwd=None):
    done = subprocess.run(command(*words), capture_output=True, text=True, cwd=cwd, timeout=300)
    assert "Traceback" not in done.stderr, done.stderr
    return done
