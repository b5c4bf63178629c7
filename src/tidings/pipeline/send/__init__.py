"""From a lane to a provider, and what comes back."""
