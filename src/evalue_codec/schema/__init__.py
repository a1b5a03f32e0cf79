"""The format as a declarative `construct` grammar. It parses, builds, and labels every byte."""
