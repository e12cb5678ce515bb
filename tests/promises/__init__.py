"""The seven promises of docs/architecture.md, each on real Kafka."""
