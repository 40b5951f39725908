"""The experiments, by name. Listing them imports no torch."""

from dataclasses import dataclass, field
from typing import Any

from distrl.lab.experiments import keys


@dataclass(frozen=True)
class Experiment:
    summary: str  # The paper, its figure, and the environments.
    module: str  # In distrl.lab.experiments.
    defaults: Any  # A dataclass from distrl.lab.experiments.keys.
    full: dict[str, Any] = field(default_factory=dict)  # What `--full` changes.


_FULL_CHAIN = {"statistics": [1, 3, 5, 7, 9, 11], "steps": 30_000, "seeds": 10}
_FULL_CONTROL = {"updates": 100_000, "seeds": 10}

EXPERIMENTS = {
    "chain": Experiment(
        "Rowland et al., Section 5.1 and Figure 11: EDRL and EDRL-Naive on N-chains",
        "rowland.chain",
        keys.ChainSettings(),
        _FULL_CHAIN,
    ),
    "chain_rewards": Experiment(
        "Rowland et al., Figures 12 and 13: N-chains with uniform and Gaussian goal rewards",
        "rowland.chain",
        keys.ChainSettings(goal_rewards=["uniform", "gaussian"], statistics=[1, 3, 7, 11], shown=11),
        _FULL_CHAIN,
    ),
    "chain_huber": Experiment(
        "Rowland et al., Section 5.1, as Figure 11: Huber quantiles on N-chains",
        "rowland.chain",
        keys.ChainSettings(kappa=1.0, statistics=[1, 3, 7, 11], shown=11),
        _FULL_CHAIN,
    ),
    "five_state": Experiment(
        "Rowland et al., Section 5.2's figure: CDRL, QDRL and EDRL on the five-state control problem",
        "rowland.five_state",
        keys.FiveStateSettings(),
        {"steps": 30_000},
    ),
    "backup": Experiment(
        "Rowland et al., Figure 9: one backup in a three-state MDP, exact and by CDRL, QDRL and EDRL",
        "rowland.backup",
        keys.BackupSettings(),
    ),
    "coupled": Experiment(
        "Lyle et al., Section 4 (no figure): coupled expected and distributional updates on random MDPs",
        "lyle.coupled",
        keys.CoupledSettings(),
    ),
    "gridworld": Experiment(
        "Lyle et al., Figure 4: Q-learning against CDF and PMF updates in the 12×12 gridworld",
        "lyle.cramer_gradients",
        keys.GridworldSettings(),
    ),
    "three_state": Experiment(
        "Lyle et al., Figures 5 and 6: Q-learning against CDF and PMF updates on the 3-state chain",
        "lyle.cramer_gradients",
        keys.EpisodeSettings(episodes=1_000),
    ),
    "fourier": Experiment(
        "Lyle et al., Figures 1 and 2: DQN-, C51- and S51-lite with Fourier features on CartPole and Acrobot",
        "lyle.lite_agents",
        keys.FourierSettings(),
        {**_FULL_CONTROL, "acrobot_orders": [4]},
    ),
    "networks": Experiment(
        "Lyle et al., Figure 3: the same agents with two-layer ReLU networks on CartPole and Acrobot",
        "lyle.lite_agents",
        keys.NetworkSettings(),
        _FULL_CONTROL,
    ),
    "step_sizes": Experiment(
        "Lyle et al., for Figures 1 to 3: the search for each agent's step size on CartPole and Acrobot",
        "lyle.step_sizes",
        keys.SearchSettings(seed=1_000, seeds=1),  # Not the seeds that the winners are then judged on.
        {**_FULL_CONTROL, "seeds": 3, "acrobot_order": 4},
    ),
}
