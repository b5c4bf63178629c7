"""The HTTP client that adapters share, and the adapter for a gateway of your own."""
