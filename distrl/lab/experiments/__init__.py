"""Each experiment has a module: `measure` makes tables, from which alone `draw` and `judge` work."""
