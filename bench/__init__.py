"""The benchmark: `python -m bench --help`. Each module here with a `run` function is a scenario."""
