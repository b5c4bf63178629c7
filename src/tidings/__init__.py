"""A self-hosted notification service."""
