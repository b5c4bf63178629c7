"""Templates in the store, and messages made from them."""
