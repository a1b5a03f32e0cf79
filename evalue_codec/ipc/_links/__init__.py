"""Messages over a wire, without blocking. Threads and asyncio share all of this."""
