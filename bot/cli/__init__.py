"""The commands: the only place that wires adapters together."""
