"""SQL by subject, written once for both databases."""
