"""What a node needs in the field: sleep, a gateway's relay and the link survey. No I/O."""
