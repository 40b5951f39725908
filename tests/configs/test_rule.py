"""Later wins, and what the user sets takes effect or is refused."""

from dataclasses import asdict

import pytest

from distrl.configs.compose import compose, compose_config
from distrl.configs.shipped import group_options
from distrl.errors import DistrlError
from distrl.extensions import Resets
from distrl.stored.settings import flatten, learning_settings
from tests.support import trainer_for

PRESETS = group_options("preset")
RECIPES = sorted({*group_options("recipe")} - {*PRESETS})


def settings(*overrides):
    return flatten(asdict(compose_config(overrides)))


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine"):
        (tmp_path / f"{name}.yaml").write_text(text)
        return tmp_path / f"{name}.yaml"

    return write


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "start",
    ["recipe:", "recipe:defaults: [/recipe/der]", "agent:defaults: [rainbow]", "agent:defaults: [s51]"],
)
def test_a_users_file_wins_over_all_that_is_shipped_and_the_command_line_over_that(write, preset, start):
    group, _, defaults = start.partition(":")
    file = write(f"{defaults}\nreplay.n_step: 2\noptimizer: {{lr: 0.125}}\neval.episodes: 7e0\nframes: 2e6")
    command = [f"{group}={file}", f"preset={preset}"]
    expected = {"replay.n_step": 2, "optimizer.lr": 0.125, "eval.episodes": 7, "frames": 2_000_000}
    assert expected.items() <= settings(*command).items()
    assert settings(*command, "replay.n_step=4")["replay.n_step"] == 4


@pytest.mark.parametrize("recipe", group_options("recipe"))
@pytest.mark.parametrize("agent", ["c51", "hl_gauss", "s51"])
@pytest.mark.parametrize("game", ["CartPole-v1", "MinAtar/SpaceInvaders-v1"])
def test_every_recipes_support_holds_the_returns_of_unclipped_games(game, agent, recipe):
    config = compose([f"agent={agent}", f"recipe={recipe}", f"game={game}"]).config
    bound = 20 if (agent, config.preset) == ("s51", "minatar") else 100
    assert config.agent["max_return"] == -config.agent["min_return"] == bound * config.learning.reward_scale


def test_a_file_that_names_no_recipe_builds_on_the_presets(write):
    mine, usual = (settings("game=CartPole-v1", *more) for more in ([f"recipe={write('seed: 0')}"], []))
    differing = {
        key for key in learning_settings(asdict(compose_config([]))) if mine.get(key) != usual.get(key)
    }
    assert differing == {"recipe"}


def test_a_presets_recipe_goes_with_any_preset_and_gives_way_to_a_named_one():
    assert settings("recipe=quick", "preset=quick") | {"given.groups.recipe": "quick"} == settings(
        "preset=quick"
    ) | {"given.groups.recipe": "quick"}
    assert settings("recipe=quick", "preset=sticky")["replay.n_step"] == 5
    assert settings("recipe=der", "preset=quick")["replay.n_step"] == 20


def test_a_chosen_network_wins_over_the_recipes():
    found = settings("agent=spr", "network=wide_impala")
    assert found["network.hidden"] == [2048] and "network.torso.kernels" not in found


@pytest.mark.parametrize(
    ("text", "typed", "cause"),
    [
        ("defaults: [c51]\nnetwork.torso: {_target_: my.Torso}", "network=mlp", "network=mlp has no effect"),
        ("defaults: [c51]\nrecipe: der", "seed=0", "/recipe/"),
        ("defaults: [c51]\ndefault_preset: [quick]", "seed=0", "unknown preset"),
        ("seed: 1", "seed=0", "agent._target_"),
        ("defaults: [bbf]", "extensions.spr.weight=2 extensions.spr=null", "extensions.spr=null"),
        ("defaults: [er_dqn]", "imputation=scipy imputation.strategy=closed_form", "not both"),
    ],
)
def test_a_choice_that_would_be_lost_is_refused(write, text, typed, cause):
    with pytest.raises(DistrlError, match=cause):
        compose_config([f"agent={write(text)}", *typed.split()])


def test_defaults_finds_a_file_beside_it_and_the_later_file_wins(write):
    write("defaults: [rainbow]\nreplay.n_step: 5\nunder: {control: {replay.n_step: 6, seed: 3}}", "full")
    file = write("defaults: [full]\nreplay.n_step: 1")
    found = settings(f"recipe={file}", "game=CartPole-v1")
    assert [found[key] for key in ("recipe", "replay.n_step", "seed", "network.noisy")] == [
        "mine",
        1,
        3,
        True,
    ]


def test_hydras_spelling_of_defaults_is_read(write):
    file = write("defaults:\n  - /recipe/der\n  - _self_\n  - override /network: small")
    assert settings(f"recipe={file}")["network.torso.pixel_scale"] == 16


def test_a_mapping_that_is_a_classs_argument_stays_whole(write):
    file = write("agent: {_target_: my.Agent, weights: {0: 1.5, a.b: 2}}")
    assert compose_config([f"agent={file}"]).agent["weights"] == {0: 1.5, "a.b": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("replay.n_steps: 3", "replay.n_step"),
        ("replay: {n_step: many}", "replay.n_step"),
        ("replay: 3", "replay"),
        ("defaults: [ful]", "ful"),
        ("defaults: [other]", "builds on itself"),
        ("defaults: [der]", "./der"),
        ("under: {contrl: {seed: 1}}", "control"),
        ("under: [control]", "under"),
        ("preset: quick", "default_preset"),
        ("network: small", "/network/"),
        ("network.noisy_sigma: 0.5", "network.noisy=false"),
        ("- a list", "config keys"),
        ("default_preset: quick", "agent's file"),
        ("agent.name: 5", "agent.name"),
    ],
)
def test_a_fault_in_a_file_is_named_in_the_users_words(write, text, cause):
    write("defaults: [mine]", "other"), write("seed: 1", "der")
    with pytest.raises(DistrlError) as error:
        compose_config([f"recipe={write(text)}"])
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("agent=bbf learning.target_every_frames=400", "extensions.target"),
        ("network.noisy_sigma=0.5", "network.noisy"),
        ("eval.noise=false", "network.noisy"),
        ("network.shared_hidden=true", "network.dueling"),
        ("replay.priority_exponent=0.7", "replay.prioritized"),
        ("agent=btr replay.importance_frames=5", "replay.final_importance"),
        ("agent=rainbow exploration.decay_frames=5", "exploration.final_epsilon"),
        ("agent=rainbow learning.block_updates=5", "learning.double_q"),
        ("agent=dqn optimizer.beta1=0.5", "optimizer.name"),
        (
            "agent=fqf +extensions.fractions.optimizer.name=adam extensions.fractions.optimizer.decay=0.5",
            "adam",
        ),
        ("agent=er_dqn_naive agent.lowest_level=0.1", "agent.spacing"),
        ("agent=bbf extensions.resets.keep=0 extensions.resets.shrunk=[head]", "extensions.resets.keep"),
        ("eval.episodes=3 eval.frames=50", "eval.episodes"),
        ("game=CartPole-v1 env.sticky_actions=0.25", "game=CartPole-v1"),
        ("wandb.group=a", "wandb.project"),
        ("agent=fqf +extensions.fractions.optimizer.beta1=0.5", "rmsprop"),
    ],
)
def test_a_change_that_another_setting_turns_off_is_refused_with_that_setting(command, setting):
    *others, change = command.split()
    with pytest.raises(
        DistrlError, match=f"^{change.lstrip('+').partition('=')[0]} has no effect .*{setting}"
    ):
        compose_config([*others, change])
    compose_config(others)


@pytest.mark.parametrize(
    "command",
    [
        "network.noisy_sigma=0.1",  # That is no change.
        "agent=rainbow network.noisy=false",
        "agent=dqn imputation=closed_form imputation.workers=3 imputation.jacobian=false",
        "agent=bbf learning.update_every_frames=12",
        "agent=bbf extensions.target=null learning.target_every_frames=400",
    ],
)
def test_these_are_accepted(command):
    *_, (key, _, text) = (word.partition("=") for word in command.split())
    assert str(settings(*command.split())[key]).lower() == text


@pytest.mark.parametrize(
    ("change", "other"),
    [
        ("learning.target_every_frames=500", "learning.update_every_frames"),
        ("learning.start_frames=100", "replay.n_step"),
        ("exploration.initial_epsilon=0.1", "exploration.final_epsilon"),
    ],
)
def test_no_default_gives_way_unseen(change, other):
    with pytest.raises(DistrlError, match=other):
        compose_config(["game=CartPole-v1", change])


@pytest.mark.parametrize("preset", sorted({*PRESETS} - {"smoke"}))
@pytest.mark.parametrize("recipe", ["null", *RECIPES])
def test_every_shipped_schedule_fits_its_run(recipe, preset):
    config = compose_config(["agent=iqn", f"recipe={recipe}", f"preset={preset}"])
    exploration, learning = config.exploration, config.schedule
    assert learning.start_frames <= config.frames / 20
    assert learning.updates_by(config.frames) >= 8_000
    assert learning.target_every_frames <= config.frames / 12
    if exploration.initial_epsilon != exploration.final_epsilon:
        assert exploration.decay_frames <= config.frames / 5  # PQN's paper takes that long on CartPole.
    assert config.replay.importance_frames == config.frames or not config.replay.prioritized


@pytest.mark.parametrize("recipe", ["der", "der_dopamine"])
def test_only_c51_explores_atari_100k_without_random_actions_at_first(recipe):
    def first_epsilon(agent):
        return compose_config(
            [f"agent={agent}", f"recipe={recipe}", "preset=atari100k"]
        ).exploration.initial_epsilon

    assert first_epsilon("c51") <= 0.01
    assert first_epsilon("er_dqn") == first_epsilon("qr_dqn_1") == 1


def resets_of(*overrides, until):
    small = ["network.torso.channels=[2]", "network.hidden=[2]", "env.frame_size=8", "replay.capacity=100"]
    with trainer_for("agent=bbf", "device=cpu", *small, *overrides) as trainer:
        resets: Resets = trainer.learner.extensions["resets"]
        updates = range(0, trainer.config.learning.updates_by(until), 1000)
        return sorted({resets.last_reset(count) // 1000 for count in updates} - {0})


def test_bbf_resets_for_as_long_as_it_runs():
    assert resets_of(until=400_000) == [40, 80, 120]
    assert resets_of("frames=2e6", until=2_000_000) == list(range(40, 960, 40))
    assert resets_of("frames=2e6", "extensions.resets.until_frames=4e5", until=2_000_000) == [40, 80, 120]
    assert resets_of(until=600_000) == [40, 80, 120, 200, 240, 280]  # `frames` was raised afterwards.
