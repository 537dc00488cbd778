"""Scale sets and AKS agent pools."""
