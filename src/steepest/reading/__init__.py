"""From files and frames to typed columns: first the formats, and then what each cell means."""
