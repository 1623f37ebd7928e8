"""The Kafka source. It needs the `kafka` extra."""
