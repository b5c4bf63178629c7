"""From a notification to deliveries that are queued, held or skipped."""
