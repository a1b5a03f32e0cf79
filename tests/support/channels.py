"""Fixtures for tests of channels."""

import gc
import os
import ssl

import pytest
import trustme


@pytest.fixture(autouse=True)
def no_segment_or_socket_is_left_open():
    def is_ours(entry):
        try:
            return os.readlink(entry).startswith(("/memfd:evalue", "socket:"))
        except FileNotFoundError:  # a channel's own thread has just closed it
            return False

    def count():
        with os.scandir("/proc/self/fd") as entries:
            return sum(map(is_ours, entries))

    before = count()
    yield
    if count() > before:
        gc.collect()  # a caught exception may hold a channel in a cycle
    assert count() <= before


@pytest.fixture(scope="session")
def tls():
    """Contexts for a server that demands a certificate, a client that has one, and a client that has none."""
    authority = trustme.CA()
    server, client, stranger = (
        ssl.SSLContext(p) for p in (ssl.PROTOCOL_TLS_SERVER, *[ssl.PROTOCOL_TLS_CLIENT] * 2)
    )
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.issue_cert("worker.example").configure_cert(client)
    server.verify_mode = ssl.CERT_REQUIRED
    for context in (server, client, stranger):
        authority.configure_trust(context)
    return server, client, stranger
