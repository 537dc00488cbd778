"""Where things stand, worked out from what is stored in Git."""
