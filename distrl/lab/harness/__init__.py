"""What every experiment uses: worker processes, tables, figures, verdicts, and the output folder."""
