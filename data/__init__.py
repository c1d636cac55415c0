"""Demo folders, grammars and tables that ship with the package."""
