"""One offline page on which gradient descent can be played with."""
