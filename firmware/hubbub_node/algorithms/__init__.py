"""One file per algorithm. A node imports only the one that it runs."""
