"""German energy market communication as event-sourced processes on Apache Kafka."""
