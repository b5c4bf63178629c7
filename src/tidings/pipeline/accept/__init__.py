"""From a request to a notification on disk."""
