"""Comparing two values: `diff` and `assert_close`, which the command and the debugger use too."""
