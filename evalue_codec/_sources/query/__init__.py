"""Any source, as `where`, `fields` and `drop` leave it. Its records keep their numbers.

A query works on the stored form, in which a tensor is read only if a condition or the caller needs it. For a
user's decoder, the records that remain are then loaded.
"""
