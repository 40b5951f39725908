"""The whole of learning: impute a distribution at the next state, back it up, and fit the statistics to it.

Shapes use B for the batch, A for actions, K for statistics and N for particles. `blocks.py` calls the first
two functions for several updates at once, and lets SciPy's workers impute between them. A run that
compiles does so to each of the three.
"""

from torch import Tensor

from distrl.agents.base import Bootstrap, of_action
from distrl.extensions import Batch, Context, Update
from distrl.maths.particles import Particles, back_up
from distrl.networks.network import with_scaled_gradient


def bootstrap(learner: Context, batch: Batch, double_q: bool) -> Bootstrap:
    """The reward [B] and the next state's statistics [B, K], by the agent's rule or an extension's."""
    for extension in learner.extensions.values():
        if (replaced := extension.bootstrap(batch)) is not None:
            return Bootstrap(*replaced)
    weights = learner.weights
    return Bootstrap(*learner.agent.bootstrap(batch, weights.target, weights.online if double_q else None))


def targets(learner: Context, following: Bootstrap, discount: Tensor, solved: Particles | None) -> Particles:
    """reward + discount × Z′ as particles [B, N]. `solved` is Z′, if a solver has imputed it already."""
    agent, (reward, statistics) = learner.agent, following
    imputed = agent.impute(statistics) if solved is None else solved
    for name, values in agent.diagnose(statistics, imputed).items():
        learner.log(name, values)
    return back_up(imputed, reward, discount)


def losses(learner: Context, batch: Batch, target: Particles) -> tuple[Update, dict[str, Tensor]]:
    """The agent's loss and the extensions' losses, each [B], by the names under which they are logged."""
    network, gradient_scale = learner.weights.online, learner.config.learning.head_gradient_scale
    features = network.features(batch.observation)
    predicted = network.head(with_scaled_gradient(features, gradient_scale), False)
    for extension in learner.extensions.values():
        target = extension.adjust_target(batch, target, predicted.detach())
    statistics = of_action(predicted, batch.action)
    update = Update(batch, network, features, statistics, target, learner.agent.loss(statistics, target))

    named = {"train/loss": update.loss}
    for name, extension in learner.extensions.items():
        named |= {f"{name}/{tag}": loss for tag, loss in extension.train().losses(update).items()}
        extension.eval()
    # Compiled code would carry a gradient of zeros back from these two.
    return Update(batch, network, features.detach(), statistics.detach(), target, update.loss), named
