"""The order in which a run goes on."""
