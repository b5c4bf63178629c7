"""What providers say afterwards: receipts, bounces and complaints."""
