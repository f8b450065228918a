"""A FastAPI agent under load, through a real Collector into a real Jaeger."""
