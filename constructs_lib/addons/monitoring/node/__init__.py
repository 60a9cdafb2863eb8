"""The publishers, which run on the nodes with the standard library and boto3."""
