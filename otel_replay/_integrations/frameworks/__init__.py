"""What the hooks for agent frameworks share: tools, their context, and stores."""
