import re

import pytest

import distrl
from distrl.sweeps.launchers.attempt import record_failure
from distrl.sweeps.planning import halving
from distrl.sweeps.status.states import read_statuses
from tests.sweeps.support import TINY, assert_same_run, states

HALVING = ["eval.every_frames=200", "halving.frames=[200,400]", "halving.keep=0.5"]


def rates(*thousandths):
    """The stand-in scores more at a higher learning rate."""
    return {f"rate {n}": {"optimizer.lr": n / 1000} for n in thousandths}


def reached(sweep_dir):
    return [(status.state, status.frames) for status in read_statuses(sweep_dir)]


@pytest.fixture
def scored(stand_in):
    stand_in.order("score")
    return stand_in


def test_the_best_go_on_and_the_table_names_the_winner(experiment, scored, sweep_dir, capsys):
    assert experiment(rates(2, 4, 1, 3), *HALVING) == 0
    assert reached(sweep_dir) == [("pruned", 200), ("finished", 800), ("pruned", 200), ("pruned", 400)]
    out, err = capsys.readouterr()
    assert "The winner is rate 4. Its score is flattered" in out and not err
    assert "Frames & 200, pruned & 800 &" in distrl.scores(sweep_dir).render("tex-table")
    assert "unfinished" not in out and "carries on" not in out
    assert experiment(rates(2, 4, 1, 3), *HALVING) == 0
    assert len(scored.starts) == 4 + 2 + 1


def test_nothing_is_decided_while_a_job_has_failed(experiment, scored, sweep_dir):
    scored.order("fail-1")
    command = [*HALVING, "seeds=2", "launcher.retries=0"]
    assert experiment(rates(1, 2), *command) == 1
    assert states(sweep_dir) == ["stopped", "failed"] * 2
    scored.cancel("fail-1")
    assert experiment(rates(1, 2), *command) == 0
    assert states(sweep_dir) == ["pruned"] * 2 + ["finished"] * 2


def test_decisions_stand_when_variants_and_seeds_are_added(experiment, scored, sweep_dir):
    assert experiment(rates(2, 3), *HALVING) == 0
    assert experiment(rates(2, 3, 1, 5, 6, 7), *HALVING, "seeds=2") == 0
    frames = [its for _, its in reached(sweep_dir)]
    assert frames[::2] == frames[1::2] == [200, 800, 200, 400, 800, 800]


def test_pruned_jobs_go_on_once_the_command_keeps_them(experiment, scored, sweep_dir):
    assert experiment(rates(1, 2, 3, 4), *HALVING) == 0
    assert experiment(rates(1, 2, 3, 4), *HALVING, "halving.keep=0.75") == 0
    assert [frames for _, frames in reached(sweep_dir)] == [200, 400, 800, 800]
    assert experiment(rates(1, 2, 3, 4), *HALVING, "halving.frames=[]") == 0
    assert states(sweep_dir) == ["finished"] * 4


def test_a_command_that_leaves_the_survivor_out_changes_no_decision(experiment, scored, sweep_dir, capsys):
    assert experiment(rates(2, 3), *HALVING) == 0
    capsys.readouterr()
    assert experiment(rates(2, 1), *HALVING) == 0
    assert states(sweep_dir) == ["pruned", "pruned", "finished"]
    assert "The winner is rate 3" in capsys.readouterr().out


def test_another_keep_replaces_a_survivor_that_is_taken_out(experiment, scored, sweep_dir):
    assert experiment(rates(1, 2, 3), *HALVING, "halving.keep=0.3") == 0
    assert experiment(rates(1, 2), *HALVING) == 0
    assert states(sweep_dir) == ["pruned", "finished", "finished"]


def test_a_command_without_halving_keys_keeps_the_decisions(experiment, scored, sweep_dir):
    assert experiment(rates(1, 2), *HALVING) == 0
    assert experiment(rates(2), HALVING[0], "seeds=[1]") == 0
    assert "The winner is rate 2. Its score is flattered" in distrl.scores(sweep_dir).render()
    assert experiment(rates(1, 2), HALVING[0]) == 0
    assert sorted(states(sweep_dir)) == ["finished", "finished", "pruned"]


def test_finalists_that_tie_have_no_winner(benchmark, scored, capsys):
    assert benchmark("learning.discount=0.9,0.8,0.7", HALVING[0], "halving.frames=200") == 0
    assert "Halving kept" in (out := capsys.readouterr().out) and "winner" not in out


def test_a_failure_is_forgotten_once_the_job_has_reached_its_mark(experiment, scored, sweep_dir):
    assert experiment(rates(1, 2), *HALVING) == 0
    record_failure(sweep_dir / "dqn,rate_1/CartPole-v1/seed0", "ended by SIGKILL")
    assert experiment(rates(1, 2), *HALVING) == 0
    assert states(sweep_dir) == ["pruned", "finished"]


def test_jobs_that_reach_their_mark_while_the_launcher_plans_are_decided(experiment, scored, monkeypatch):
    decide, calls = halving.decide, iter(range(100))
    monkeypatch.setattr(
        halving, "decide", lambda *arguments: iter(()) if next(calls) == 2 else decide(*arguments)
    )
    assert experiment(rates(1, 2), *HALVING) == 0


def test_no_part_of_the_table_names_another_winner_and_its_csv_keeps_the_pruning(
    experiment, scored, sweep_dir
):
    assert experiment(rates(1, 2, 3, 4), *HALVING) == 0
    assert "winner" not in distrl.scores(sweep_dir, frames=400, columns=["rate 3", "rate 1"]).render()
    assert "fewer frames: rate 3, rate 2 and rate 1" in distrl.scores(sweep_dir / "scores.csv").render()


def test_variants_that_tie_at_the_cut_all_go_on(benchmark, scored, sweep_dir, capsys):
    assert (
        benchmark("learning.discount=0.9,0.8", "optimizer.lr=0.001,0.002", *HALVING, "halving.keep=0.25") == 0
    )
    assert reached(sweep_dir) == [("pruned", 200), ("finished", 800)] * 2
    assert "tie at the cut" in capsys.readouterr().out


def test_the_dry_run_counts_the_saving(experiment, machine, a_second_a_frame, capsys):
    machine(cores=1)

    def core_hours(*overrides):
        assert experiment(rates(1, 2, 3, 4), *overrides, "--dry-run") == 0
        return float(re.search(r"([\d.]+) core hours", out := capsys.readouterr().out)[1]), out

    whole, _ = core_hours(HALVING[0])
    halved, out = core_hours(*HALVING)
    # Of 16 quarters of a run, it trains 4, then 2, and then 2 more for the winner.
    assert halved == pytest.approx(whole / 2, rel=0.02) and "saves about 50%" in out
    assert "Variants that tie at a mark all go on" in out


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["halving.frames=[400,200]"], "must rise"),
        (["halving.frames=[300]"], "multiple of its eval.every_frames"),
        (["halving.frames=[800]"], "below its frames"),
        (["halving.frames=[400]", "learning.start_frames=400"], "has learnt nothing yet"),
        (["halving.frames=[soon]"], "positive count"),
        (["halving.keep=0.5"], "needs halving.frames"),
        (["halving.frames=400", "halving.keep=33"], "halving.keep must be"),
        (["halving.frame=400"], "halving.frames"),
        (["halving.frames=400", "optimizer.lr=0.1"], "several variants"),
        (["halving.frames=400", "games=[CartPole-v1,pong]", "network=mlp", "replay.n_step=1"], "same games"),
    ],
)
def test_what_cannot_be_halved_is_refused(overrides, cause, benchmark, sweep_dir, capsys):
    assert benchmark("optimizer.lr=0.1,0.2", *overrides) == 2
    assert cause in capsys.readouterr().err
    assert not sweep_dir.exists()


@pytest.mark.thorough
def test_a_survivor_and_a_continued_job_end_as_if_they_had_run_alone(benchmark, sweep_dir, tmp_path):
    schedule = (
        "{_target_:distrl.extensions.Anneal,key:optimizer.lr,final:0.0001,over_frames:800,shape:linear}"
    )
    settings = ["agent=dqn", *TINY, f"+extensions.decay={schedule}"]
    assert benchmark(settings[-1], "eval.epsilon=0,1", "halving.frames=400") == 0
    assert sorted(reached(sweep_dir)) == [("finished", 800), ("pruned", 400)]
    for epsilon in (0.0, 1.0):
        job = distrl.train([f"run_dir={sweep_dir}/dqn,eval.epsilon={epsilon}/CartPole-v1/seed0"])
        alone = distrl.train([*settings, f"eval.epsilon={epsilon}", f"run_dir={tmp_path}/{epsilon}"])
        assert_same_run(job, alone)
