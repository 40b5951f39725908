"""What is computed from columns of scores: aggregates, ranks, comparisons, and reasons for doubt."""
