"""Sends that are made again and again, by a cron expression."""
