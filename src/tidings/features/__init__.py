"""What is built on the pipeline. These import it, and it never imports them."""
