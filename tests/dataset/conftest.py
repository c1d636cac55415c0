from folders import binary, cell, folder, grey, objects, rgb  # noqa: F401
