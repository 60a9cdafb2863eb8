"""Lambda code. It may import only the standard library, boto3 and pcluster."""
