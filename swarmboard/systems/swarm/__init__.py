"""What GPTSwarm and DynaSwarm share: the graph, its nodes and the search for good edges."""
