"""Saving and deleting tenants, and their own providers."""
