"""Learning as the papers print it: from a list of what was played, a transition at a time.

It shares with the trainer only the networks' layers, the slots drawn and the seeds of the random numbers.
"""

import copy
import math

import numpy as np
import torch
from torch.nn.functional import huber_loss, kl_div, normalize, one_hot, pad

from distrl.system.seeding import derive_seed


class History:
    """Every emulator's steps. A slot is round × emulators + emulator, as in a ring that has not wrapped."""

    def __init__(self, config):
        self.config, self.rounds = config, []

    def at(self, slot, later=0):
        """The frame, the reward that came with it, continues, first, and the action then taken."""
        row, emulator = divmod(slot, self.config.num_envs)
        return [field[emulator] for field in self.rounds[row + later]]

    def observation(self, slot, later=0):
        frames, ended = [], False
        for back in range(self.config.env.frame_stack):
            if ended:
                frames.append(0 * frames[0])
            else:
                frame, _, continues, first, _ = self.at(slot, later - back)
                ended = first or (self.config.env.life_loss_blanks_stack and not continues)
                frames.append(frame)
        return torch.tensor(np.stack(frames[::-1]))

    def transition(self, slot, n, discount):
        """The reward, the discount and the next observation."""
        total, steps, continues, clip = 0.0, 0, True, self.config.env.reward_clip or math.inf
        while steps < n and continues and not self.at(slot, steps + 1)[3]:
            _, reward, continues, _, _ = self.at(slot, steps + 1)
            total += discount**steps * min(max(float(reward), -clip), clip)
            steps += 1
        return total, discount**steps * float(continues), self.observation(slot, steps)

    def runs_on(self, slot, steps):
        return all(self.at(slot, k)[2] and not self.at(slot, k)[3] for k in range(1, steps + 1))


class Textbook:
    def __init__(self, trainer):
        self.config = config = trainer.config
        self.kind = config.agent["_target_"].rpartition(".")[2]
        self.settings, self.extensions = config.agent, config.extensions
        self.history, self.updates = History(config), 0
        self.online = copy.deepcopy(trainer.weights.online)
        self.target = copy.deepcopy(self.online)
        self.priorities, self.greatest = {}, 1.0
        self.model = torch.nn.ModuleDict()
        if spr := trainer.learner.extensions.get("spr"):
            self.map_shape = spr.map_shape
            self.model.update(copy.deepcopy({"transition": spr.transition, "predictor": spr.predictor}))
        named = [*self.online.named_parameters(), *self.model.named_parameters()]
        self.trained = [weight for name, weight in named if "proposal" not in name]
        settings = config.optimizer
        groups = [
            {"params": [w for w in self.trained if w.dim() > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in self.trained if w.dim() == 1], "weight_decay": 0},
        ]
        self.optimizers = [torch.optim.AdamW(groups, lr=settings.lr, eps=settings.eps)]
        if self.kind == "FQF":
            rate = self.extensions["fractions"]["optimizer"]["lr"]
            self.optimizers.append(torch.optim.SGD(self.online.head.proposal.parameters(), lr=rate))

    def see(self, timestep, actions):
        history, config = self.history, self.config
        fields = (timestep.frame, timestep.reward, timestep.continues, timestep.first, actions)
        history.rounds.append([np.array(field) for field in fields])
        horizon = max(config.replay.n_step, self.extensions.get("spr", {}).get("steps", 0))
        completed = (len(history.rounds) - 1 - horizon) * config.num_envs
        self.priorities |= dict.fromkeys(range(completed, completed + config.num_envs), self.greatest)

    def update(self, slots, frames):
        """Returns the mean of the agent's own loss."""
        config, history = self.config, self.history
        n, discount = self.n_and_discount()
        actions = torch.tensor([history.at(slot)[4] for slot in slots])
        rewards, discounts, following = zip(*(history.transition(s, n, discount) for s in slots), strict=True)
        torch.manual_seed(derive_seed(config.seed, "stage", self.updates))
        torch.rand(len(slots), dtype=torch.float64)  # What drawing the slots took of the stream.
        steps = range(1, self.extensions.get("spr", {}).get("steps", 0) + 1)
        later = self.augmented([history.observation(s, k) for s in slots for k in steps]) if steps else None
        observations = self.augmented([history.observation(slot) for slot in slots])
        with torch.no_grad():
            bonus, values, masses = self.next_returns(observations, actions, self.augmented(following))
        values = (torch.tensor(rewards) + bonus)[:, None] + torch.tensor(discounts)[:, None] * values

        torch.manual_seed(derive_seed(config.seed, "fit", self.updates))
        features = self.online.train().features(observations)
        scale = 0.5**0.5 if config.recipe == "spr" else 1
        outputs = self.online.head(scale * features + (1 - scale) * features.detach(), False)
        predicted = outputs[range(len(slots)), actions]
        if soft := self.extensions.get("munchausen"):
            values = values + self.bonus(soft, outputs.detach(), actions)[:, None]
        self.online.eval()
        losses = torch.stack([self.loss(*example) for example in zip(predicted, values, masses, strict=True)])
        total = losses + (self.self_prediction(slots, features, later) if steps else 0)
        total = total + (self.fraction_loss(features, actions) if self.kind == "FQF" else 0)
        self.descend((total * self.importance(slots, frames)).mean())

        errors = (values[:, :, None] - self.particles(predicted)[0][:, None]).abs().mean((1, 2))
        ranks = errors if config.recipe == "btr" else losses
        if config.recipe == "spr":
            wanted = torch.stack([self.projected(*example) for example in zip(values, masses, strict=True)])
            ranks = kl_div(predicted.log_softmax(-1), wanted, reduction="none").sum(-1)
        fresh = ranks**config.replay.priority_exponent
        for slot in slots:
            self.priorities[slot] = fresh[torch.tensor(slots) == slot].max().item()
        self.greatest = max(self.greatest, fresh.max().item())
        self.updates += 1
        self.follow_with_the_target()
        return losses.mean().item()

    def n_and_discount(self):
        if "n_step" not in self.extensions:
            return self.config.replay.n_step, self.config.learning.discount
        time = min(self.updates / self.extensions["n_step"]["over_updates"], 1)
        return round(10 * 0.3**time), 1 - 0.03 * 0.1**time

    def augmented(self, observations):
        if "augmentation" not in self.extensions:
            return torch.stack(list(observations))
        count, side = len(observations), self.config.env.frame_size
        corners = 4 + torch.randint(-4, 5, (2, count)).T
        gains = 1 + 0.05 * torch.randn(count).clamp(-2, 2)
        padded = pad(torch.stack(list(observations)) / 255, (4, 4, 4, 4), "replicate")
        crops = [image[:, y : y + side, x : x + side] for image, (y, x) in zip(padded, corners, strict=True)]
        return torch.stack(crops) * gains[:, None, None, None]

    def particles(self, outputs):
        """Values and masses."""
        low, high, count = self.settings.get("min_return"), self.settings.get("max_return"), outputs.shape[-1]
        if self.kind == "C51":
            return torch.linspace(low, high, count).expand_as(outputs), outputs.softmax(-1)
        if self.kind == "HLGauss":
            centres = low + (torch.arange(count) + 0.5) * (high - low) / count
            return (outputs.softmax(-1) * centres).sum(-1, keepdim=True), torch.ones_like(outputs[..., :1])
        if self.kind == "FQF":
            return outputs.chunk(2, -1)
        values = outputs.chunk(2, -1)[0] if self.kind == "IQN" else outputs
        return values, torch.ones_like(values) / values.shape[-1]

    def q(self, outputs):
        values, masses = self.particles(outputs)
        return (values * masses).sum(-1)

    def next_returns(self, observations, actions, following):
        """A bonus for the reward, and the particles to back up."""
        rows = range(len(actions))
        if soft := self.extensions.get("munchausen", self.kind == "MunchausenDQN" and self.settings):
            heat = soft["temperature"]
            bonus = self.bonus(soft, self.target(observations), actions) if soft is self.settings else 0
            outputs = self.target(following)
            (values, masses), policy = (
                self.particles(outputs),
                (self.q(outputs) / heat).log_softmax(-1)[..., None],
            )
            return bonus, (policy.exp() * (values - heat * policy)).sum(1), masses[:, 0]
        choosing = outputs = self.target(following)
        if self.config.learning.double_q or self.kind == "IQN":
            choosing = (self.online if self.config.learning.double_q else self.target)(following, acting=True)
        values, masses = self.particles(outputs[rows, self.q(choosing).argmax(-1)])
        return 0, values, torch.ones_like(masses) / masses.shape[-1] if self.kind == "FQF" else masses

    def bonus(self, soft, outputs, actions):
        log_policy = (self.q(outputs) / soft["temperature"]).log_softmax(-1)[range(len(actions)), actions]
        return soft["scale"] * (soft["temperature"] * log_policy).clamp(soft["least_bonus"], 0)

    def projected(self, values, masses):
        """Bellemare et al.'s Algorithm 1"""
        low, high, count = (self.settings[key] for key in ("min_return", "max_return", "num_atoms"))
        projected = [0.0] * (count + 1)
        for value, mass in zip(values.clamp(low, high).tolist(), masses.tolist(), strict=True):
            below, share = divmod((value - low) / (high - low) * (count - 1), 1)
            projected[int(below)] += mass * (1 - share)
            projected[int(below) + 1] += mass * share
        return torch.tensor(projected[:count])

    def loss(self, outputs, values, masses):
        """Of one example."""
        low, high, count = self.settings.get("min_return"), self.settings.get("max_return"), len(outputs)
        if self.kind in ("DQN", "MunchausenDQN"):
            return huber_loss(outputs[0], values[0])
        if self.kind == "C51":
            return -(self.projected(values, masses) * outputs.log_softmax(0)).sum()
        if self.kind == "HLGauss":
            normal = torch.distributions.Normal(values[0].clamp(low, high), 0.75 * (high - low) / count)
            bins = normal.cdf(torch.linspace(low, high, count + 1)).diff()
            return -(bins / bins.sum() * outputs.log_softmax(0)).sum()
        if self.kind == "QRDQN":
            quantiles, levels = outputs, (torch.arange(count) + 0.5) / count
        else:
            quantiles, levels = outputs.chunk(2)
            levels = (levels.cumsum(0) - levels / 2 if self.kind == "FQF" else levels).detach()
        errors = values[None] - quantiles[:, None]
        hubers = torch.where(errors.abs() < 1, errors**2 / 2, errors.abs() - 0.5)
        return ((levels[:, None] - (errors < 0).float()).abs() * hubers * masses).sum()

    def fraction_loss(self, features, actions):
        head, rows = self.online.head, range(len(actions))
        ends = pad(head.proposal(features.detach(), False).softmax(-1).cumsum(-1), (1, 0))
        with torch.no_grad():
            inner = head.quantiles(features, ends[:, 1:-1], False)[rows, actions]
            middle = head.quantiles(features, (ends[:, 1:] + ends[:, :-1]) / 2, False)[rows, actions]
        return ((2 * inner - middle[:, 1:] - middle[:, :-1]) * ends[:, 1:-1]).sum(-1)

    def self_prediction(self, slots, features, later):
        def projected(network, features):
            head = network.head
            layers = [head.hidden[0]] if head.hidden else [head.value.hidden[0], head.advantage.hidden[0]]
            return torch.cat([features @ layer.weight.T + layer.bias for layer in layers], -1)

        history, total, later = self.history, 0, later.unflatten(0, (len(slots), -1))
        state = features.unflatten(1, self.map_shape).permute(0, 3, 1, 2)
        actions = self.model["transition"][0].in_channels - state.shape[1]
        for step in range(5):
            taken = one_hot(torch.tensor([history.at(slot, step)[4] for slot in slots]), actions)
            planes = taken[:, :, None, None].expand(-1, -1, *state.shape[2:])
            state = self.model["transition"](torch.cat([state, planes], 1))
            state = state - state.amin((1, 2, 3), keepdim=True)
            state = state / (state.amax((1, 2, 3), keepdim=True) + 1e-5)
            predicted = self.model["predictor"](projected(self.online, state.permute(0, 2, 3, 1).flatten(1)))
            actual = projected(self.target, self.target.features(later[:, step])).detach()
            counts = torch.tensor([history.runs_on(slot, step + 1) for slot in slots])
            total = total + counts * (normalize(predicted) - normalize(actual)).square().sum(1)
        return self.extensions["spr"]["weight"] * total / 5

    def importance(self, slots, frames):
        replay = self.config.replay
        if not replay.prioritized:
            return 1
        time = min(frames / replay.importance_frames, 1)
        beta = replay.initial_importance + (replay.final_importance - replay.initial_importance) * time
        weights = torch.tensor([self.priorities[slot] for slot in slots]) ** -beta
        return weights / weights.max()

    def descend(self, loss):
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        loss.backward()
        if self.config.optimizer.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self.trained, self.config.optimizer.max_grad_norm)
        for optimizer in self.optimizers:
            optimizer.step()

    @torch.no_grad()
    def follow_with_the_target(self):
        learning = self.config.learning
        if "target" in self.extensions:
            for old, new in zip(self.target.parameters(), self.online.parameters(), strict=True):
                old += self.extensions["target"]["rate"] * (new - old)
        elif self.updates % (learning.target_every_frames // learning.update_every_frames) == 0:
            self.target.load_state_dict(self.online.state_dict())
