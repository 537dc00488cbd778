"""Times whole processes against a simulated cloud. Run it with `make bench`."""
