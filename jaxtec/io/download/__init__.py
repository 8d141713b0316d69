"""The archives, the cache of their files, and the transfers between the two."""
