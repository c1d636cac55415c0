"""Files and arrays to calibrated planes."""

from pathlib import Path

IMAGE_EXTENSIONS = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".btf", ".tf8", ".bmp"),
    *(".gif", ".webp"),
)


def is_image(path: Path) -> bool:
    """Whether a format claims the file's extension."""
    return path.name.lower().endswith(IMAGE_EXTENSIONS)
