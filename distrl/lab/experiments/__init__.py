"""One module an experiment: `measure` makes tables, from which alone `draw` and `judge` work."""
