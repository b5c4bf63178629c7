"""Adapters for email."""
