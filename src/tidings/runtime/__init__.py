"""What every part is given, and the loops, batches and commits that all of them run on."""
