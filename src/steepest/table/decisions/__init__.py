"""What a table's fit decides for its user. Each decision is said, with the flag that undoes it."""
