"""Simulated Kubernetes clusters, whose nodes are the machines of the fleet."""
