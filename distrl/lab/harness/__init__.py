"""What every experiment uses: worker processes, figures, verdicts, and the output folder."""
