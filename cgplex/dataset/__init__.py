"""Reading images and annotations as users bring them. Start at `load` and `images`."""
