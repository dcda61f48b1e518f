"""What each exercise must compute, and the usual ways of getting it wrong."""
