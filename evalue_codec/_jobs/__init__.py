"""Jobs on whole files, which Python and the command share: convert, compare, verify and others."""
