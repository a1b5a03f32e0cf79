"""Channels for threads and for asyncio, and the ways to open one."""
