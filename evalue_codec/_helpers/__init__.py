"""Small tools that are not particular to this format."""
