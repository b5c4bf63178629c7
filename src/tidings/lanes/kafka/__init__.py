"""Lanes and requests on Kafka."""
