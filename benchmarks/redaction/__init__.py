"""How much redaction catches, and how much it harms. docs/redaction.md has the figures."""
