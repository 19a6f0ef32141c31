"""Image files, and drawing on images."""
