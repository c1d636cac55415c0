"""Draw the README's graph: a pipeline evolved on the bundled nuclei, at work on a test image.

python scripts/readme_figure.py [MODEL] [--nodes 12]
"""

import argparse
import tempfile
from pathlib import Path

from PIL import Image

import cgplex

ROOT = Path(__file__).resolve().parents[1]
NUCLEI = ROOT / "data" / "demo" / "nuclei"
FIGURE = ROOT / "docs" / "figures" / "graph.png"
WIDTH_PX = 1600


def draw_small(model: cgplex.Model, image: Path, path: Path) -> None:
    """The picture has few colours, so a palette keeps its looks in a smaller file."""
    with tempfile.TemporaryDirectory() as scratch:
        model.draw(Path(scratch, "graph.png"), image=image)
        figure = Image.open(Path(scratch, "graph.png")).convert("RGB")
    figure.thumbnail((WIDTH_PX, figure.height), Image.Resampling.LANCZOS)
    path.parent.mkdir(parents=True, exist_ok=True)
    palette = figure.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000)
    palette.save(path, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw the README's graph.")
    parser.add_argument("model", nargs="?", help="a model of the nuclei; by default, train one")
    parser.add_argument("--nodes", type=int, default=12, help="few enough to take in at a glance")
    options = parser.parse_args()
    if options.model:
        model = cgplex.load(options.model)
    else:
        model = cgplex.train(NUCLEI, max_nodes=options.nodes)
    draw_small(model, min((NUCLEI / "test" / "images").iterdir()), FIGURE)
    print(f"{model}\n{model.evaluate(NUCLEI)}")
    print(f"{FIGURE.relative_to(ROOT)}: {FIGURE.stat().st_size / 1e3:.0f} kB")
