"""These tests drive the playground in Chromium. They are a package so as to share one browser."""
