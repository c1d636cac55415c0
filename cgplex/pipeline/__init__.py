"""An evolved pipeline: what it is, how it runs and how it is stored. No search code."""
