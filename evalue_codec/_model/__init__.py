"""What every layer agrees on: tags, dtypes, errors, limits, paths and the engine protocol."""
