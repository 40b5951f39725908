"""Reading a table of scores from a file: bytes -> grids -> a sheet -> its layout -> runs."""
