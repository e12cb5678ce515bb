"""AS4 in BDEW's profile. It knows nothing of Kafka, and nothing of what a payload says."""
