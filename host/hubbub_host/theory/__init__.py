"""What the mathematics predicts for a run, in floating point."""
