"""The seven promises of docs/guarantees.md, each on real Kafka."""
