"""Shows the promises holding: real `tidings serve` processes, fake providers, and one fault after another."""
