"""The largest inputs that hubbub accepts."""

NODES_MAX = 4000
ROWS_MAX = 20_000_000
