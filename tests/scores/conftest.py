import json
from dataclasses import asdict

import pytest

from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.configs.schema import Config
from distrl.stored import Record, Result, RunFolder

MILLION = 1_000_000


@pytest.fixture
def write_run(tmp_path):
    """Writes a run with an evaluation every 1M frames. `settings` are dotted config keys."""
    written = []

    def write(returns, agent="c51", game="pong", seed=0, settings=None, status="finished", under="runs"):
        config = asdict(Config(game=game, seed=seed, frames=max(len(returns), 1) * MILLION))
        config["agent"] = {
            "name": agent,
            "_target_": "no_such_module.Agent",
            "uses_imputation": agent == "er_dqn",
        }
        for key, value in (settings or {}).items():
            section, _, name = key.rpartition(".")
            (config[section] if section else config)[name] = value
        folder = RunFolder(tmp_path / under / str(len(written)))
        folder.path.mkdir(parents=True)
        folder.write_config(config)
        folder.write_record(Record(status=status))
        folder.write_results(Result(i * MILLION, value, 10, None) for i, value in enumerate(returns, start=1))
        written.append(folder)
        return folder

    return write


@pytest.fixture
def write_composed(write_run):
    """Writes a run with the config that `distrl train OVERRIDES` has. `returns` are by frames."""

    def write(overrides, returns):
        folder = write_run([])
        folder.write_config(asdict(compose_config(overrides.split())))
        folder.write_results(Result(frames, value, 10, None) for frames, value in returns.items())
        return folder

    return write


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.fixture
def printed(capsys):
    """What `distrl scores ARGUMENTS` prints."""

    def run(*arguments):
        assert main(["scores", *map(str, arguments)]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return run


@pytest.fixture
def scores(printed):
    return lambda *arguments: json.loads(printed(*arguments, "--format", "json"))


@pytest.fixture
def warned(scores):
    """Whether one warning of `distrl scores ARGUMENTS` holds all of `facts`."""

    def check(arguments, *facts):
        return any(all(fact in line for fact in facts) for line in scores(*arguments.split())["warnings"])

    return check


@pytest.fixture
def refusal(capsys):
    """The one line with which `distrl scores ARGUMENTS` refuses."""

    def run(*arguments):
        assert main(["scores", *map(str, arguments)]) == 2
        output, message = capsys.readouterr()
        assert output == ""
        assert message.count("\n") == 1
        return message

    return run
