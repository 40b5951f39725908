"""The one `key=value` parser, as `train` and as a sweep use it."""

import random
from contextlib import suppress

import pytest

from distrl.configs.compose import compose_config
from distrl.configs.overrides import parse_sweep
from distrl.errors import DistrlError
from tests.sweeps.support import read_request

KEYS = [
    *("agent", "agents", "recipe", "preset", "network", "game", "games", "seed", "seeds", "frames", "device"),
    *("threads", "run_dir", "init_from", "import_dirs", "optimizer.lr", "network.hidden", "eval.episodes"),
    *("agent.name", "+agent.x", "agent._target_", "extensions", "+extensions.x", "+extensions.x.y", "env"),
    *("launcher", "launcher.slots", "sweep_dir", "dry_run", "frames_per_second", "experiment", "~seed", ""),
]
PIECES = [
    *"[](){},:=.-+*?'\"\\ $~/@#\n\0é",
    *("0", "1", "7", "-3", "1e400", "1e-9", "9" * 30, "nan", ".inf", "null", "true", "???", "${", "${seed}"),
    *("range(", "sort(", "choice(", "glob(", "int(", "float(", "shuffle(", "tag(", "interval(", "step=", ")"),
    *("range(3)", "range(1,2,0)", "[1,2]", "{a:1}", "dqn", "pong", ".yaml"),
]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("sort(range(7,0,-3))", ["1", "4", "7"]),
        ("sort(range(1,9,3),reverse=true)", ["7", "4", "1"]),
        ("int(range(0.5,3,1))", ["0", "1", "2"]),
        ("range(0,0.9,0.3)", ["0.0", "0.3", "0.6"]),
    ],
)
def test_a_range_keeps_its_values(text, values):
    assert parse_sweep("replay.n_step", text, list) == values


def test_a_sweep_inside_a_sweep_is_refused():
    with pytest.raises(DistrlError, match="list the values"):
        parse_sweep("seed", "1,range(3)", list)


def test_a_tilde_that_names_nobody_is_a_plain_name():
    assert read_request(["sweep_dir=~no body"], {}).sweep_dir.name == "~no body"
    with pytest.raises(DistrlError, match="is not a file"):
        compose_config(["agent=~no body/agent.yaml"])


@pytest.mark.thorough
def test_any_override_is_read_or_refused():
    draw, read = random.Random(0), 0
    for _ in range(400):
        override = f"{draw.choice(KEYS)}={''.join(draw.choices(PIECES, k=draw.randint(1, 4)))}"
        with suppress(DistrlError):
            read += bool(compose_config([override]))
        with suppress(DistrlError):
            read += bool(read_request([override], {"games": "pong", "seeds": "1", "sweep_dir": "sweep"}))
    assert 50 < read < 750
