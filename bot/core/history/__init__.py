"""What happened, worked out from one stored state and the next."""
