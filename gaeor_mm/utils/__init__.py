"""Files, threads, memory and devices."""
