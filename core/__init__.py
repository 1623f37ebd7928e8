"""Statistics on arrays. Nothing here does I/O."""
