"""What runs inside each contender's process. Importing one applies its decorators."""
