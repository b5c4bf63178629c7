"""The store on SQLite: one writer, and the caches and staging that spare it. Nothing outside knows of those."""
