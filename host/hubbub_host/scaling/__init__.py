"""Between the user's units and the nodes' integers. Nodes are never told a scale or an offset."""
