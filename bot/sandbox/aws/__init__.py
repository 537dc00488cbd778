"""A simulated Auto Scaling, EC2, EKS and STS, on their real wire protocols."""
