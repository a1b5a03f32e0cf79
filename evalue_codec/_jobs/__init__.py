"""Jobs on whole files, which Python and the command share: converting, extracting and comparing."""
