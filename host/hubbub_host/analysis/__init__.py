"""What a run log says: targets, errors and traffic."""
