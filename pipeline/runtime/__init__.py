"""Child processes, threads, memory and faults."""
