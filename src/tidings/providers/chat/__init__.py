"""Adapters for chat."""
