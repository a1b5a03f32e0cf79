"""Requests and replies over a channel: the server and its clients."""
