"""A support desk: an API with an assistant that streams its answers, and a worker."""
