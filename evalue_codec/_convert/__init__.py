"""Other formats, one module each. `_file_formats.py` has their table, and `formats.py` finds their modules.

A module has `read(file, options)`, which returns the file's records, and `write(value, file)`. `write` stores
the nearest thing that the format can hold, and `losses` finds what that loses by reading it back.
A format that can be read a part at a time has `open_lazily(source, options)` too. A text format of many
records has `TEXT` instead, which `text_files.py` reads with.
"""
