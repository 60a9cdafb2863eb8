"""The pcluster config document, the facts beside it, and the rules over both. Never imports CDK."""
