"""The launcher behind `distrl benchmark` and `distrl train -m`, and the survey behind `distrl status`."""
