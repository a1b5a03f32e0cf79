"""SQL on records, which DuckDB answers.

1. `needs` finds the keys that a query may use, from DuckDB's syntax tree.
2. `table` reads those keys of the records as an Arrow table. `fine_times` gives some of them their types.
3. `database` sets DuckDB up, and makes its calls interruptible.
4. `encoded` finds out whether a query would compute with values that DuckDB has no type for.
5. `values` turns the columns of the result into exact Python values.

`answer` runs the steps. `output` writes the result to a file, and `as_arrow` makes a table of it.
`function` has `ev.sql`.
"""
