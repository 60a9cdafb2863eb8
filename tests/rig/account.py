"""The one account and region that the emulator plays."""

ACCOUNT = "123456789012"
REGION = "us-east-1"
FAKE_KEY = "test"
