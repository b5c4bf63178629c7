"""Adapters for push."""
