"""A simulated AWS, Azure, Kubernetes and GitHub behind loopback HTTP."""
