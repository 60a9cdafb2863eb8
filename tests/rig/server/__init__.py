"""MiniStack with its gaps filled. Runs in the emulator's own environment, and replaces MiniStack's private names."""
