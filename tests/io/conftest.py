from folders import binary, folder, grey, objects, rgb  # noqa: F401
