"""Brain data: reading it, simulating it, and joining it to stimuli."""
