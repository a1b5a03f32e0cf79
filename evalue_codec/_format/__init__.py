"""What the spec fixes: tags, dtypes, layouts, limits, paths and errors."""
