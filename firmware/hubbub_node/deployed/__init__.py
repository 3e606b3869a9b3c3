"""A node that is left alone: its log in flash, its run clock and its sources of samples. No I/O."""
