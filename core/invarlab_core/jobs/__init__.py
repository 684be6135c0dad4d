"""Job state. The database owns it; the queue only carries the ids of steps."""
