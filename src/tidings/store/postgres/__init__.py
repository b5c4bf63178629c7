"""The store on PostgreSQL, which any number of nodes write at once."""
