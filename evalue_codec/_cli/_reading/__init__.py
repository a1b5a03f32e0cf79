"""What a command reads: the records of a file in any format, of several files, of a pipe or of a live log."""
