"""The registry of patches, and what applying them takes."""
