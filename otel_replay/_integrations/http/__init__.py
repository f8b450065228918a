"""HTTP clients, and the SDKs that are built on them."""
