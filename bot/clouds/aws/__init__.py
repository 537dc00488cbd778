"""Auto Scaling groups and EKS node groups."""
