"""Asks an account, read-only, what synth cannot know. It needs boto3, and never loads CDK."""
