"""The bundled example folders."""

from importlib.resources import files
from pathlib import Path

from cgplex.errors import CgplexError
from cgplex.files import PathLike, atomic


def demo(dir: PathLike) -> list[Path]:
    """Copy the example folders into `dir` and return them. No file is ever overwritten."""
    bundled = Path(str(files("cgplex.data"))) / "demo"
    copies = {
        Path(dir, path.relative_to(bundled)): path.read_bytes()
        for path in sorted(bundled.rglob("*"))
        if path.suffix in (".png", ".md")
    }
    for target, content in copies.items():
        if target.exists() and not (target.is_file() and target.read_bytes() == content):
            raise CgplexError(f"{target}: exists and differs from the example. Name a new folder.")
    for target, content in copies.items():
        if not target.exists():
            with atomic(target) as draft:
                draft.write_bytes(content)
    return sorted({Path(dir, target.relative_to(dir).parts[0]) for target in copies})
