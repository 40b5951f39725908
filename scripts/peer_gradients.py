"""Our losses' gradients beside Dopamine's and RLax's, from the same network outputs and batch.

Needs `pip install dopamine-rl baselines rlax`, and with a recent JAX tfp-nightly in place of
tensorflow-probability. The networks are tables: state i is row i, and its next state row B + i.
"""

from collections import namedtuple
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import rlax
import torch
from dopamine.jax.agents.dqn import dqn_agent
from dopamine.jax.agents.full_rainbow import full_rainbow_agent
from dopamine.jax.agents.implicit_quantile import implicit_quantile_agent
from dopamine.jax.agents.quantile import quantile_agent
from dopamine.jax.agents.rainbow import rainbow_agent
from measuring import print_table

from distrl.agents.base import of_action
from distrl.configs.compose import compose_config
from distrl.maths.particles import back_up
from distrl.replay import Batch
from distrl.training.build import build_agent

BATCH, ACTIONS, GAMMA, TOLERANCE = 32, 6, 0.99, 1e-5
RANDOM = np.random.default_rng(0)
STATES = np.arange(BATCH)
ACTION = RANDOM.integers(ACTIONS, size=BATCH)
REWARD = RANDOM.integers(-1, 2, BATCH).astype(np.float32)
TERMINAL = (RANDOM.random(BATCH) < 0.2).astype(np.float32)
DISCOUNT = GAMMA * (1 - TERMINAL)
LEVELS = RANDOM.random((2 * BATCH, 64), np.float32)  # IQN's
SUPPORT = jnp.linspace(-10, 10, 51)


Outputs = namedtuple("Outputs", "q_values logits probabilities quantile_values quantiles")


class Table(NamedTuple):
    """What Dopamine takes for a network."""

    is_categorical: bool

    def apply(self, table: Any, state: Any, *_: Any, **__: Any) -> Outputs:
        outputs = table[state]
        masses = jax.nn.softmax(outputs)
        return Outputs(
            q_values=masses @ SUPPORT if self.is_categorical else outputs.mean(-1),
            logits=outputs,
            probabilities=masses,
            quantile_values=outputs.T,
            quantiles=jnp.asarray(LEVELS)[state][:, None],
        )


def dopamine(module: Any, *settings: Any, result: int = 1) -> Callable[..., Any]:
    def gradient(online: Any, target: Any) -> Any:
        descent, network = optax.sgd(1.0), Table(online.shape[-1] == len(SUPPORT))
        batch = STATES, ACTION, STATES + BATCH, REWARD, TERMINAL
        return (
            online
            - module.train(network, online, target, descent, descent.init(online), *batch, *settings)[result]
        )

    return gradient


def by_rlax(loss: Callable[..., Any]) -> Callable[..., Any]:
    """`loss` takes one example's outputs, (action, reward, discount), and both networks' next outputs."""

    def mean_loss(online: Any, target: Any) -> Any:
        following = jax.lax.stop_gradient(online[BATCH:])
        return jax.vmap(loss)(online[:BATCH], (ACTION, REWARD, DISCOUNT), target[BATCH:], following).mean()

    return jax.grad(mean_loss)


def q_learning(now: Any, step: Any, target: Any, online: Any, double: bool) -> Any:
    chooser = online if double else target
    return rlax.huber_loss(rlax.double_q_learning(now[:, 0], *step, target[:, 0], chooser[:, 0]))


def categorical(now: Any, step: Any, target: Any, online: Any, double: bool) -> Any:
    values = jax.nn.softmax(online if double else target) @ SUPPORT
    return rlax.categorical_double_q_learning(SUPPORT, now, *step, SUPPORT, target, values)


def quantile(now: Any, step: Any, target: Any, _: Any, kappa: float) -> Any:
    return rlax.quantile_q_learning(now.T, (jnp.arange(200) + 0.5) / 200, *step, target.T, target.T, kappa)


def naive_expectile(now: Any, step: Any, target: Any, _: Any) -> Any:
    action, reward, discount = step
    samples = reward + discount * target[target[:, 100].argmax()]
    losses = partial(rlax.expectile_loss, targets=samples)
    by_level = jax.vmap(lambda value, level: losses(jnp.full(201, value), expectile=level).mean())
    return by_level(now[action], (jnp.arange(201) + 0.5) / 201).sum()


ONES, KEY = np.ones(BATCH, np.float32), jax.random.PRNGKey(0)
CATEGORICAL_DOUBLE = dopamine(full_rainbow_agent, ONES, SUPPORT, GAMMA, True, True, False, KEY)
PEERS = [
    ("dqn", "Dopamine", dopamine(dqn_agent, GAMMA, "huber")),
    ("dqn", "RLax", by_rlax(partial(q_learning, double=False))),
    ("double_dqn", "RLax", by_rlax(partial(q_learning, double=True))),
    ("drq", "Dopamine", dopamine(full_rainbow_agent, ONES, SUPPORT, GAMMA, True, False, False, KEY)),
    ("c51", "Dopamine", dopamine(rainbow_agent, ONES, SUPPORT, GAMMA)),
    ("c51", "RLax", by_rlax(partial(categorical, double=False))),
    *((agent, "Dopamine", CATEGORICAL_DOUBLE) for agent in ("rainbow", "der")),
    ("rainbow", "RLax", by_rlax(partial(categorical, double=True))),
    ("qr_dqn_0", "RLax", by_rlax(partial(quantile, kappa=0.0))),
    ("qr_dqn_1", "Dopamine", dopamine(quantile_agent, 1.0, 200, GAMMA)),
    ("qr_dqn_1", "RLax", by_rlax(partial(quantile, kappa=1.0))),
    ("iqn", "Dopamine", dopamine(implicit_quantile_agent, 64, 64, 64, GAMMA, False, 1.0, KEY, result=2)),
    ("er_dqn_naive", "RLax", by_rlax(naive_expectile)),
]


def difference(name: str, theirs: Callable[..., Any]) -> tuple[float, float]:
    """The largest difference between the two gradients, and the largest entry of theirs."""
    config = compose_config([f"agent={name}"])
    agent, levels = build_agent(config), LEVELS if name == "iqn" else LEVELS[:, :0]
    shape = (2, 2 * BATCH, ACTIONS, agent.num_statistics - levels.shape[1])
    tables = 2 * RANDOM.standard_normal(shape, np.float32)
    online, target = (torch.tensor(table, requires_grad=True) for table in tables)

    def network(table: torch.Tensor, states: torch.Tensor, acting: bool = False) -> torch.Tensor:
        return torch.cat([table, torch.tensor(levels)[:, None].expand(-1, ACTIONS, -1)], -1)[states]

    batch = Batch(*map(torch.tensor, (STATES, ACTION, REWARD, DISCOUNT, STATES + BATCH, STATES)))
    with torch.no_grad():
        chooser = partial(network, online) if config.learning.double_q else None
        reward, statistics = agent.bootstrap(batch, partial(network, target), chooser)
        backed_up = back_up(agent.impute(statistics), reward, batch.discount)
    agent.loss(of_action(network(online, batch.observation), batch.action), backed_up).mean().backward()
    expected = np.asarray(theirs(*map(jnp.asarray, tables)))
    return np.abs(np.asarray(online.grad) - expected).max(), np.abs(expected).max()


if __name__ == "__main__":
    found = [(name, peer, *difference(name, theirs)) for name, peer, theirs in PEERS]
    rows = [(name, peer, f"{error:.0e}", f"{size:.2f}") for name, peer, error, size in found]
    print_table(["agent", "beside", "largest difference", "largest gradient"], rows)
    raise SystemExit(not all(error < TOLERANCE for *_, error, _ in found))
