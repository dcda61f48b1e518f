"""Decisions that need a first fit to show them. Start at `revise`."""
