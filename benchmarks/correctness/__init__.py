"""Small agents that are recorded in one process and replayed in another, by each library."""
