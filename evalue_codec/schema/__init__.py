"""The format as a declarative `construct` grammar. It parses, builds, and labels every byte.

It is here to be read. Programs use it through `evalue_codec.reference`.
"""
