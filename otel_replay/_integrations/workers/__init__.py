"""Workers that run queued jobs: what a job knows of itself, and its tape's way out."""
