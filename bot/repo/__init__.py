"""Git: the base branch, proposal branches, the state branch and the lease."""
