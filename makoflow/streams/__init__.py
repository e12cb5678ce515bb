"""Exactly-once stream processing on Kafka. Nothing here knows the energy market."""
