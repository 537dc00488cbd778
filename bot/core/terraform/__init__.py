"""What a Terraform plan would do to the pools' groups, and what to change in Terraform so that it doesn't."""
