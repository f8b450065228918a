"""A made-up library: a warehouse client, and a small agent framework."""
