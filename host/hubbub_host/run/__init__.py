"""Running a plan on a fleet, and the log that it leaves."""
