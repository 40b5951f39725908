"""Searches for a learning rate with Optuna, which stops poor runs early. Needs `pip install optuna`.

Usage: python optuna_search.py [KEY=VALUE ...]
"""

import sys

import optuna

import distrl


def objective(trial: optuna.Trial) -> float:
    def report(result: distrl.Result) -> None:
        trial.report(result.eval_return, result.frames)
        if trial.should_prune():
            raise distrl.errors.Pruned  # The run is saved, and `distrl status` shows it as pruned.

    lr = trial.suggest_float("lr", 1e-5, 1e-2, log=True)
    overrides = ["game=CartPole-v1", "agent=qr_dqn_1", "frames=50000", "log.progress=false", *sys.argv[1:]]
    overrides += [f"optimizer.lr={lr}", f"run_dir=runs/optuna/lr-{lr}"]
    try:
        run = distrl.train(overrides, on_evaluation=report)
    except distrl.errors.Pruned:
        raise optuna.TrialPruned from None
    return distrl.read_results(run)[-1].eval_return


study = optuna.create_study(
    direction="maximize",
    sampler=optuna.samplers.TPESampler(seed=0),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
)
study.optimize(objective, n_trials=8)
print(study.best_params)
