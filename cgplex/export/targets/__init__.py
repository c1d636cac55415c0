"""The languages that a pipeline is written in, each a module that is found by itself.

A module declares `SUFFIXES`, such as `(".py",)`, and `export(pipeline)`, which returns the file's
text. It walks the calls of `cgplex.pipeline.lowering.lower`, and raises `CgplexError` for one that
it cannot write.
"""
