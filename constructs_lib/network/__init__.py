"""The VPC and the nodes' security group."""
