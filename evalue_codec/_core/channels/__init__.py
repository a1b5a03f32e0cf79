"""Sends and receives small messages, through a socket or a ring in shared memory."""
