"""`Executor`: a pool of worker processes, each with a channel and a thread of its own in the parent."""
