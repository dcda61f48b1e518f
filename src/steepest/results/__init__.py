"""What a fitted table model holds: its file, and the tables of text that show it."""
