"""Time every command and its Python call, each in a fresh process, and print a Markdown table.

    python scripts/time_commands.py [COMMAND ...] [--jobs 1]

Start-up counts; numba's one-off compilation does not. The images are mosaics of the demo's nuclei,
and the models are those in tests/saved_models. Memory is the largest process's peak. Needs Linux.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
NUCLEI, MODELS = ROOT / "data/demo/nuclei", ROOT / "tests/saved_models/version1"
PIECE_PX = 170
MOSAICS = {"many": (300, 512), "medium": (8, 1000), "huge": (2, 5000)}
"""For each folder, the number of images and their side in pixels."""


class Case(NamedTuple):
    command: str
    input: str
    arguments: str
    call: str
    """The same in Python. JOBS stands for the number of cores, here and in `arguments`."""


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


def cases() -> Iterator[Case]:
    """Paths are those of `make_inputs`. Whatever is written goes to the working directory."""
    about = {name: f"{count} images of {side} × {side}" for name, (count, side) in MOSAICS.items()}
    about |= {"nuclei": "the demo's nuclei", "one.png": "1 image of 170 × 170"}
    about["huge/images/0.png"] = "1 image of 5000 × 5000"
    model = "load('../instance')"

    yield Case("demo", "", "out", "demo('out')")
    for name in ("nuclei", "many", "huge"):
        call = f"inspect('../{name}', jobs=JOBS)"
        yield Case("inspect", about[name], f"../{name} --jobs JOBS", call)
    for name in ("nuclei", "medium"):
        words = f"../{name} -o out --generations 50 --jobs JOBS"
        call = f"train('../{name}', output='out', generations=50, jobs=JOBS)"
        yield Case("train", f"{about[name]}, 50 generations", words, call)
    for command, method, small, words, keywords in (
        ("predict", "predict_files", "one.png", "-o out", "output='out',"),
        ("evaluate", "evaluate", "nuclei", "", ""),
        ("suggest", "suggest", "one.png", "", ""),
    ):
        for name in (small, "many", "huge"):
            call = f"{model}.{method}('../{name}', {keywords} jobs=JOBS)"
            yield Case(command, about[name], f"../instance ../{name} {words} --jobs JOBS", call)
    yield Case("show", "as text", "../instance", f"{model}.__str__()")
    for name in ("one.png", "huge/images/0.png"):
        words = f"../instance --image ../{name} -o out.svg"
        yield Case("show", about[name], words, f"{model}.draw('out.svg', '../{name}')")
    for name, nodes in (("semantic", 4), ("multiclass", 26)):
        call = f"load('../{name}').to_python()"
        yield Case("export", f"{nodes} nodes", f"../{name} -o out.py", call)
    for problem, runs in (("mux11", 1), ("parity5", 3)):
        call = f"ge.evolve('{problem}', runs={runs}, jobs=JOBS)"
        yield Case("ge run", f"{runs} × {problem}", f"{problem} --runs {runs} --jobs JOBS", call)


def make_inputs(folder: Path) -> None:
    for path in (NUCLEI, *MODELS.iterdir()):
        (folder / path.name).symlink_to(path)
    (folder / "one.png").symlink_to(NUCLEI / "test/images/nuclei_2.png")
    for name, (count, side_px) in MOSAICS.items():
        write_mosaics(folder / name, count, side_px)


def write_mosaics(folder: Path, count: int, side_px: int) -> None:
    """Annotated images pieced together from the nuclei, with about 450 to a megapixel."""
    import cv2
    import numpy as np

    def piece(path: Path) -> np.ndarray:
        return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[:PIECE_PX, :PIECE_PX]

    rng, across = np.random.default_rng(0), -(-side_px // PIECE_PX)
    images, masks = (
        np.array([piece(path) for path in sorted(NUCLEI.glob(f"*/{kind}/*.png"))])
        for kind in ("images", "masks")
    )
    offsets = np.arange(across**2, dtype=np.uint16).reshape(across, across, 1, 1) * masks.max()
    for number in range(count):
        chosen = rng.integers(len(images), size=(across, across))
        labels = (masks[chosen] + offsets) * (masks[chosen] > 0)
        for kind, pieces in (("images", images[chosen]), ("masks", labels)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            mosaic = np.block([list(row) for row in pieces])[:side_px, :side_px]
            cv2.imwrite(str(folder / kind / f"{number}.png"), mosaic)


def measure(arguments: Sequence[str | Path], folder: Path | str) -> Usage:
    """Run Python in a folder. The peak is never below the caller's, so keep the caller small."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{arguments} failed:\n{log.read()}")
    return Usage(wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def measure_case(case: Case, jobs: int, inputs: Path) -> list[Usage]:
    """The command, then the call."""
    words = f"{case.command} {case.arguments}".replace("JOBS", str(jobs)).split()
    program = f"import cgplex; cgplex.{case.call}".replace("JOBS", str(jobs))
    ways = ["-m", "cgplex", *words], ["-c", program]
    return [measure(arguments, tempfile.mkdtemp(dir=inputs)) for arguments in ways]


def main() -> None:
    known = list(dict.fromkeys(case.command.split()[0] for case in cases()))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help=", ".join(known))
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    if unknown := set(given.commands) - set(known):
        parser.error(f"there is no command {unknown.pop()}")

    print("| Command | Input | Wall s | CPU s | MB | Python: wall s | CPU s | MB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(make_inputs, (inputs := Path(name),))
        uncompiled = {"train", "ge run"}
        for case in cases():
            if case.command.split()[0] not in (given.commands or known):
                continue
            if case.command in uncompiled:
                uncompiled.remove(case.command)
                measure_case(case, given.jobs, inputs)
            usages = measure_case(case, given.jobs, inputs)
            figures = " | ".join(f"{wall:.2f} | {cpu:.2f} | {mb:,.0f}" for wall, cpu, mb in usages)
            print(f"| `{case.command}` | {case.input} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
