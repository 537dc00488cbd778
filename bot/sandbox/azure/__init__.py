"""A simulated Azure Resource Manager: scale sets, AKS, and the little that they need around them."""
