"""What a replay and the commands change in their own process."""
