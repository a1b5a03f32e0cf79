from tests.support.channels import no_segment_or_socket_is_left_open  # noqa: F401 - a fixture
