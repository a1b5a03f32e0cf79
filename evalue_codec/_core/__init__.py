"""The compiled engine. It does what `schema` states, faster."""
