"""What `makoflow workflows` prints."""
