"""Loading a user's operators and endpoints from a Python file."""

from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from cgplex.errors import CgplexError
from cgplex.files import PathLike


def load_plugin(path: PathLike) -> None:
    """Run the file, so that its decorators register what it defines."""
    # Left out of sys.modules, its functions travel to workers whole instead of by name.
    module = ModuleType("cgplex_plugin")
    module.__file__ = str(Path(path).resolve())
    try:
        SourceFileLoader(module.__name__, module.__file__).exec_module(module)
    except Exception as error:
        kind = "" if isinstance(error, CgplexError) else f"{type(error).__name__}: "
        raise CgplexError(f"--plugin {path}: {kind}{error}") from error
