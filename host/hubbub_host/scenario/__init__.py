"""From a scenario file to a plan that any fleet can run."""
