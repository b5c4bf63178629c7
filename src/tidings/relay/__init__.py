"""Sends that are written in the caller's own transaction, and the relay that passes them on once they are committed.

This runs in the caller's program, so like the client it imports nothing of the server.
"""
