"""More than one mean from the table of `average`. A node loads only what was asked for."""
