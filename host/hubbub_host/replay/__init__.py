"""Running a recorded experiment again, and turning it into a scenario."""
