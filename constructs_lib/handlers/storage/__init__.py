"""Sets what CloudFormation cannot set on a file system."""
