"""Each solver yields steps from explicit state. The one loop in `loop` decides when to stop."""
