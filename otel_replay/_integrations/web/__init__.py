"""Web servers, whose requests are runs."""
