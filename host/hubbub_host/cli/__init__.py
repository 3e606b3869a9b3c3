"""The command line. Each command imports its heavy modules late, so that --help is quick."""
