"""The HTTP that all routes share: parsing, limits, access and errors."""
