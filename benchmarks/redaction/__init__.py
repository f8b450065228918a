"""How much redaction catches, and how much it harms. docs/reference/redaction.md has figures."""
