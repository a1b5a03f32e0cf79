"""What a path such as `kwargs.mask[2]` means. Every interface that takes a path uses this package.

A path means what it means on the loaded Python value, but it is followed through the value's stored form, in
which tensors may still be in their file and names are not rebuilt.

- `parse` turns text into steps. `_format/paths.py` prints them, since errors need that.
- `children` says what lies one step inside a container, and `tensors` indexes tensors. `names` says which
  names a path sees through, and `loaded` builds the values that keys and conditions compare.
- `resolve` follows steps, and `trim` keeps or removes what they lead to, as `wanted` asks.
- `selecting` and `fields` then read just those parts of a record.
"""
