"""The whole of learning, in its order: sample, bootstrap, impute, back up, extend over steps, loss and step.

`stage`, `back_up` and `fit` run one after the other. `blocks.py` wraps them, so that the first two serve
several gradient steps at once, and SciPy's workers may impute between them. A GPU captures each as a graph.
Shapes use B for the batch, A for actions, K for statistics and N for particles.
"""

import operator
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from distrl.agents.base import Bootstrap, of_action
from distrl.extensions import Batch, Context, Update
from distrl.maths import particles
from distrl.maths.particles import Particles
from distrl.maths.traces import lambda_return
from distrl.networks.network import with_scaled_gradient

if TYPE_CHECKING:
    from distrl.training.learner import Learner


class Staged(NamedTuple):
    """Holds transitions that have been sampled and bootstrapped, and are yet to be imputed."""

    batch: Batch
    discount: Tensor
    following: Bootstrap


def stage(learner: "Learner", rows: int, double_q: bool) -> Iterator[Staged]:
    """Samples `rows` transitions, in one part or several, and bootstraps from their next states."""
    for batch in learner.source.block(rows):
        for extension in learner.extensions.values():
            batch = extension.prepare(batch)
        yield Staged(batch, batch.discount, learner.compiled(bootstrap)(learner, batch, double_q))


def bootstrap(learner: Context, batch: Batch, double_q: bool) -> Bootstrap:
    """Returns the reward [B] and the next statistics [B, K], by the agent's rule or an extension's."""
    for extension in learner.extensions.values():
        if (replaced := extension.bootstrap(batch)) is not None:
            return Bootstrap(*replaced)
    weights = learner.weights
    return Bootstrap(*learner.agent.bootstrap(batch, weights.target, weights.online if double_q else None))


def back_up(learner: "Learner", staged: Staged, solved: Particles | None) -> Particles:
    """Returns the targets [B, N]: imputed, backed up, and for a rollout extended over its later steps."""
    target = learner.compiled(targets)(learner, staged.following, staged.discount, solved)
    if (traces := learner.source.traces()) is None:  # The replay buffer has summed its n rewards already.
        return target
    in_order = Particles(*(one.unflatten(0, traces.shape) for one in torch.broadcast_tensors(*target)))
    reward, discount = staged.batch.reward.view_as(traces), staged.discount.view_as(traces)
    mixture = lambda_return(in_order, reward, discount, traces, learner.config.rollout.draws)
    return Particles(*(one.flatten(0, 1) for one in mixture))


def targets(learner: Context, following: Bootstrap, discount: Tensor, solved: Particles | None) -> Particles:
    """Returns reward + discount × Z′ as particles [B, N]. `solved` is Z′, if a solver has imputed it."""
    agent, (reward, statistics) = learner.agent, following
    imputed = agent.impute(statistics) if solved is None else solved
    for name, values in agent.diagnose(statistics, imputed).items():
        learner.log(name, values)
    return particles.back_up(imputed, reward, discount)


def fit(learner: "Learner", batch: Batch, target: Particles) -> None:
    """Computes the losses of one batch, takes a gradient step, and gives the source its priorities."""
    with learner.weights.in_training_mode():
        update, named = learner.compiled(losses)(learner, batch, target)
    learner.groups.descend(reduce(operator.add, named.values()), learner.source.loss_weights(batch))
    with torch.no_grad():
        learner.weights.refresh_buffers()
        priority = update.loss
        for name, extension in learner.extensions.items():
            priority = extension.priority(update, priority)
            with learner.editing(name, "after_update"):
                extension.after_update()
        learner.source.report(batch, priority)
        for name, loss in named.items():
            learner.log(name, loss)


def losses(learner: Context, batch: Batch, target: Particles) -> tuple[Update, dict[str, Tensor]]:
    """Returns the agent's loss and the extensions', each [B], by the names under which they are logged."""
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
