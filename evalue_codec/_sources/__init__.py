"""Where records come from: a file, a stream, a live log, many shards, or a file of another format.

`opening.open_records` is the one way in, for Python and for the command. It gives one of the two interfaces
in `base.py`: `Records` for one pass, or `Indexed` for any order.
"""
