"""Sends login codes from a local store while the real one is away."""
