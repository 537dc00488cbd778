"""Reads Terraform's and OpenTofu's states and plans. They hold secrets, so no message quotes them."""
