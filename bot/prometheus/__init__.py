"""Reads the gates that are Prometheus queries."""
