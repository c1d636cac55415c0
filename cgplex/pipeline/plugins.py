"""Loading a user's operators and endpoints from a Python file."""

from pathlib import Path
from types import ModuleType

from cgplex.endpoints import ENDPOINTS
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.operators.registry import OPERATORS

_MODULE = "cgplex_plugin"


def load_plugin(path: PathLike) -> None:
    """Run the file, so that its decorators register what it defines."""
    # Left out of sys.modules, its functions travel to workers whole instead of by name.
    module = ModuleType(_MODULE)
    module.__file__ = str(Path(path).resolve())
    try:
        # An import would trust its cached bytecode, which misses a quick edit of equal length.
        exec(compile(Path(path).read_bytes(), module.__file__, "exec"), vars(module))
    except Exception as error:
        kind = "" if isinstance(error, CgplexError) else f"{type(error).__name__}: "
        raise CgplexError(f"{path}: {kind}{error}") from error


def plugin_files() -> list[str]:
    """The files whose operators and endpoints are registered."""
    functions = [each.function for each in (*OPERATORS.values(), *ENDPOINTS.values())]
    return sorted({f.__code__.co_filename for f in functions if f.__module__ == _MODULE})
