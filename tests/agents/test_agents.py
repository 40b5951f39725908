import math

import pytest
import torch
from torch.testing import assert_close

import distrl
from distrl.agents import DQN, IQN, QRDQN, S51, MunchausenDQN
from distrl.agents.base import of_action
from distrl.configs.compose import compose_config
from distrl.configs.shipped import group_options
from distrl.maths import Particles, particles
from distrl.replay import Batch
from distrl.training.build import build_agent


def agent_named(name, *overrides):
    return build_agent(compose_config([f"agent={name}", "imputation=closed_form", *overrides]))


def batch_of(observation, next_observation, action=0, reward=0.0):
    """For networks that are the identity, so an observation is its own statistics [A, K]."""
    action, reward = torch.tensor([action]), torch.tensor([reward])
    return Batch(observation[None], action, reward, torch.ones(1), next_observation[None], action)


@pytest.mark.parametrize("name", group_options("agent"))
@pytest.mark.thorough("er_dqn", "fqf", "pqn")
def test_every_agent_keeps_the_contract(name):
    distrl.check_agent([f"agent={name}", "preset=smoke", "imputation=closed_form"])


@pytest.mark.parametrize("name", sorted(set(group_options("agent")) - {"er_dqn_naive"}))
def test_the_imputed_distribution_has_the_agents_mean(name):
    agent = agent_named(name)
    statistics = torch.randn(3, 4, agent.num_statistics)
    assert_close(particles.mean(agent.impute(statistics)), agent.mean(statistics), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "count", "lowest"),
    [("er_dqn", 11, 0.01), ("er_dqn_naive", 201, 1 / 402), ("qr_dqn_0", 200, 1 / 400)],
)
def test_the_papers_levels(name, count, lowest):
    assert_close(agent_named(name).taus.float(), torch.linspace(lowest, 1 - lowest, count))


def test_naive_acts_on_the_middle_expectile_and_backs_up_all_as_samples():
    agent, statistics = agent_named("er_dqn_naive", "agent.num_expectiles=3"), torch.tensor([0.0, 1.0, 8.0])
    assert agent.mean(statistics) == 1
    assert particles.mean(agent.impute(statistics)).item() == pytest.approx(3)


def test_dqns_loss_is_hubers():
    target = particles.equally_weighted(torch.tensor([[0.5], [-3.0]]))
    assert DQN(1.0).loss(torch.zeros(2, 1), target).tolist() == [0.125, 2.5]


def test_c51s_loss_by_hand():
    agent = agent_named("c51", "agent.num_atoms=3")
    target = Particles(torch.tensor([2.5]), torch.ones(1))
    loss = agent.loss(torch.tensor([0.25, 0.5, 0.25]).log(), target)
    assert loss.item() == pytest.approx(0.75 * math.log(2) + 0.25 * math.log(4))


@pytest.mark.parametrize("gradient", ["cdf", "pmf"])
def test_s51_learns_a_distribution_from_outputs_of_zero(gradient):
    agent, statistics = S51(3, 0.0, 2.0, gradient), torch.zeros(3, requires_grad=True)
    for _ in range(200):
        target = particles.back_up(agent.impute(statistics.detach()), torch.tensor(0.5), torch.tensor(0.0))
        statistics.data -= 0.1 * torch.autograd.grad(agent.loss(statistics, target), statistics)[0]
    assert_close(agent.masses(statistics), torch.tensor([0.5, 0.5, 0.0]), atol=1e-3, rtol=0)


def test_the_target_network_chooses_unless_double_q_gives_the_online_one():
    agent, batch = QRDQN(2, 1.0), batch_of(torch.zeros(2, 2), torch.tensor([[0.0, 9.0], [5.0, 6.0]]))
    assert agent.bootstrap(batch, lambda x: x, None).statistics.tolist() == [[5, 6]]
    assert agent.bootstrap(batch, lambda x: x, lambda x, acting: -x).statistics.tolist() == [[0, 9]]


def test_iqns_levels_reach_its_loss():
    target = Particles(torch.tensor([1.0]), torch.ones(1))
    loss = IQN(2, 2, 4, kappa=0.0).loss(torch.tensor([0.0, 3.0, 0.9, 0.2]), target)
    assert loss.item() == pytest.approx(0.9 * 1 + 0.8 * 2)


def test_iqn_chooses_the_next_action_from_levels_of_its_own():
    def target(x, acting=False):
        return -x if acting else x

    batch = batch_of(torch.zeros(2, 2), torch.tensor([[1.0, 0.5], [2.0, 0.5]]))
    assert IQN(1, 1, 4, 1.0).bootstrap(batch, target, None).statistics.tolist() == [[1, 0.5]]


def test_munchausens_target_is_the_papers():
    values, next_values = torch.tensor([0.10, 0.12, 0.05]), torch.tensor([0.3, 0.32, 0.1])
    batch = batch_of(values[:, None], next_values[:, None], action=2, reward=1.0)
    reward, soft_value = MunchausenDQN(1.0, 0.03, 0.9, -1.0).bootstrap(batch, lambda x: x, None)
    policy, next_policy = (values / 0.03).softmax(0), (next_values / 0.03).softmax(0)
    assert_close(reward[0], 1 + 0.9 * 0.03 * policy[2].log())
    assert_close(soft_value[0, 0], (next_policy * (next_values - 0.03 * next_policy.log())).sum())


@pytest.mark.parametrize(("action", "bonus"), [(0, -0.9), (1, 0.0)])
def test_munchausen_at_values_whose_policy_underflows(action, bonus):
    values = torch.tensor([[-3000.0], [3000.0]])
    agent = MunchausenDQN(1.0, 0.03, 0.9, -1.0)
    reward, soft_value = agent.bootstrap(batch_of(values, values, action), lambda x: x, None)
    assert reward.item() == pytest.approx(bonus, abs=1e-3)
    assert soft_value.item() == pytest.approx(3000)


@pytest.mark.parametrize("action", [torch.tensor([2, 0, 1, 2], dtype=torch.uint8), torch.tensor([1])])
@pytest.mark.parametrize("with_gradient", [False, True])
def test_an_actions_statistics_are_the_same_with_and_without_a_gradient(action, with_gradient):
    statistics = torch.randn(4, 3, 5, requires_grad=with_gradient)
    assert_close(of_action(statistics, action), statistics[torch.arange(4), action.long()])
