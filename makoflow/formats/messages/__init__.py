"""The vocabularies: for each format, the struct that holds any of its PIDs."""
