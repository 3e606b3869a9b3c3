"""The parts from which the variants of pull gossip and RL gossip are built. RL gossip's default imports none."""
