"""One file for each solver. A solver yields steps, and the one loop in `loop` runs it."""
