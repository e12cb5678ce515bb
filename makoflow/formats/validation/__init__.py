"""Checks a Vorgang against the MIG and the AHB of its PID."""
