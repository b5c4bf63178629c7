"""The HTTP API. Each route is thin: parse, call the pipeline, present."""
