"""Questions to a fitted model: means, effects and hypotheses. Start at `asking`."""
