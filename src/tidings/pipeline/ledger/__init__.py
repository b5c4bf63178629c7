"""All that follows from a change of status, and reading it back."""
