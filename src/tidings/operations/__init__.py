"""What operators ask for, and the upkeep that runs by itself."""
