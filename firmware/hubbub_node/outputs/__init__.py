"""What a node does with its estimate: call the user's function, and show on a light whether its neighbours agree."""
