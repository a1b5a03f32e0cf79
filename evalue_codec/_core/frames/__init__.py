"""Builds, reads and verifies frames, and speeds up `dumps` and `loads`, which may use one."""
