"""The host: scenarios, runs, boards, analysis and the command line."""
