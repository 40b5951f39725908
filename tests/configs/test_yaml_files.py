"""A value in a file means what it means on the command line."""

import pytest

from distrl.configs.compose import compose_config
from distrl.errors import DistrlError
from tests.sweeps.support import read_request
from tests.sweeps.test_request import DEFAULTS, jobs


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "mine.yaml").write_text(text)
        return tmp_path / "mine.yaml"

    return write


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("seed", "010", 10),
        ("seed", "008", 8),
        ("agent.num_expectiles", "011", 11),
        ("frames", "2_000_000", 2_000_000),
        ("optimizer.lr", "1e-4", 1e-4),
        ("optimizer.lr", "2.5e4", 25_000),
        ("wandb.group", "1.10", "1.10"),
        ("wandb.group", "2027_01_02", "2027_01_02"),
        ("wandb.group", "2027-01-02", "2027-01-02"),
        ("wandb.group", "12:00:00", "12:00:00"),
        ("wandb.group", "no", "no"),
        ("wandb.group", "null", None),
    ],
)
def test_a_value_is_the_same_however_it_is_given(key, text, value, file):
    typed, in_file = f"{key}={text}", f"{key}: {text}"
    configs = [
        compose_config(["wandb.project=p", typed]),
        compose_config(["wandb.project=p", f"recipe={file(in_file)}"]),
        jobs("wandb.project=p", typed)[0].config,
        jobs("wandb.project=p", f"recipe={file(in_file)}")[0].config,
        jobs("wandb.project=p", f"experiment={file(in_file)}")[0].config,
        jobs("wandb.project=p", f"experiment={file(f'sweep: {{{key}: [{text}]}}')}")[0].config,
    ]
    for config in configs if value else configs[:2]:  # A sweep gives a job with no group its own name.
        section, _, name = key.rpartition(".")
        found = getattr(config, section) if section else config
        assert (found[name] if isinstance(found, dict) else getattr(found, name)) == value


def test_an_experiments_own_keys_are_read_as_typed(file):
    text = "seeds: [001, 008, 010, 042]\nsweep_dir: 2027_01_02"
    request = read_request([f"experiment={file(text)}"], DEFAULTS)
    assert (request.axes["seed"], request.sweep_dir.name) == (["1", "8", "10", "42"], "2027_01_02")


@pytest.mark.parametrize("kind", ["experiment", "recipe"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("optimizer.lr: 2,5e-4", "2,5e-4"),
        ("agent.lowest_level: 0,1", "0,1"),
        ("frames: 1,500,250", "1,500,250"),
        ("frames: 1:30", "1:30"),
        ("optimizer.lr: 1\noptimizer: {lr: 2}", r"sets optimizer\.lr twice"),
        (
            "a: &a [1,1,1,1,1,1,1,1,1,1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 10}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "more than",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_an_ambiguous_value_is_named(kind, text, cause, file):
    with pytest.raises(DistrlError, match=cause):
        jobs(f"{kind}={file(text)}")


def test_a_time_is_not_read_as_a_number_in_base_60(file):
    text = "launcher: slurm\nlauncher.time_minutes: 12:00:00"
    with pytest.raises(DistrlError, match=r"time_minutes must be a whole number .* '12:00:00'"):
        read_request([f"experiment={file(text)}"], DEFAULTS)


def test_a_sweep_takes_the_game_and_seed_of_the_users_file_unless_it_names_others(file):
    agent = file("defaults: [c51]\ngame: CartPole-v1\nseed: 7")
    assert [job.name for job in jobs(f"agent={agent},dqn")] == [
        "dqn,preset=paper/pong/seed0",
        "mine,preset=control/CartPole-v1/seed7",
    ]
    assert [job.name for job in jobs(f"agent={agent}", "seeds=1", "games=boxing")] == ["mine/boxing/seed0"]
