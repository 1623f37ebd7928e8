"""The PostgreSQL source. It needs the `postgres` extra."""
