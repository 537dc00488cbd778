"""Node readiness, cordons and evictions."""
