"""From what users hand over to rows in the store."""
