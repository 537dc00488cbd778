"""poolwarden keeps cloud node pools equal to their specs in Git."""
