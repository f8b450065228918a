"""Agent frameworks and MCP: their tools, stores and made-up ids."""
