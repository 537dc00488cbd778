"""One pass: observe, decide, record, perform. Knows the ports, never an adapter."""
