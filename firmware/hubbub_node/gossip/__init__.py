"""The parts from which the variants of pull gossip and RL gossip are built. The default imports none of them."""
