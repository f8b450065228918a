"""Recording: the processor, the recorder, and the spans that carry a tape."""
