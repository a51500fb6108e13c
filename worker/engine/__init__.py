"""Text in, labels out. Nothing here knows of Kafka."""
