"""Studies that stand for several: factors, swept settings and checkpoints."""
