"""MIG and AHB as data: imported once, kept as one pack per format version."""
