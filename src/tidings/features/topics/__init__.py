"""Topics, their subscribers, and broadcasts to them."""
