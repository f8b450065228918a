"""From events to attribute text and back: redact, compress, encrypt, chunk."""
