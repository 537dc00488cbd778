"""Adapters that translate between a cloud's SDK and the core. They decide nothing."""
