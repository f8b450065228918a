"""Libraries that patch what we patch, or that copy functions. They work as without us."""
