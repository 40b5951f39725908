import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from scipy.optimize import approx_fprime, root

import distrl
from distrl.errors import RunFailed
from distrl.maths import expectile, levels, particles
from distrl.maths.expectile_conditions import expectile_conditions
from distrl.maths.scipy_solver import ExpectileSolver
from distrl.system.signals import STOP_SIGNALS
from distrl.training import solver_pool as pool_module
from distrl.training.solver_pool import SolverPool

TAUS = levels.evenly_spaced(11, 0.01).numpy()
ROWS = np.sort(np.random.default_rng(0).normal(size=(12, 11)))
SOLVER = ExpectileSolver(TAUS)


def conditions_of(expectiles):
    conditions = expectile_conditions(TAUS)
    conditions.expectiles[:] = expectiles
    return conditions


def test_the_conditions_are_the_papers():
    expectiles, z = ROWS[:2]
    conditions = conditions_of(expectiles)
    by_loops = [
        sum(abs(tau - (value <= point)) * (value - point) for value in z) / 11
        for tau, point in zip(TAUS, expectiles, strict=True)
    ]
    np.testing.assert_allclose(conditions.residual(z), by_loops, atol=1e-14)
    np.testing.assert_allclose(
        conditions.jacobian_columns(z).T, approx_fprime(z, conditions.residual), atol=1e-7
    )


@pytest.mark.parametrize("jacobian", [True, False])
def test_each_row_is_a_plain_call_to_root(jacobian):
    for row, solved in zip(ROWS, ExpectileSolver(TAUS, jacobian)(ROWS), strict=True):
        conditions = conditions_of(row)
        extra = {"jac": lambda z, of=conditions: of.jacobian_columns(z).T.copy()} if jacobian else {}
        np.testing.assert_array_equal(solved, root(conditions.residual, row, **extra).x)


def test_rows_in_any_layout_and_type_give_the_same_particles():
    narrow = ROWS.astype(np.float32)
    np.testing.assert_array_equal(SOLVER(np.asfortranarray(ROWS)), SOLVER(ROWS))
    np.testing.assert_array_equal(SOLVER(narrow), SOLVER(narrow.astype(np.float64)))


@pytest.mark.parametrize("jacobian", [True, False])
def test_a_normals_expectiles_are_matched(jacobian):
    normal = particles.equally_weighted(torch.special.ndtri(levels.midpoints(4000)))
    expectiles = expectile.expectiles_of(normal, torch.tensor(TAUS))[None]
    solved = particles.equally_weighted(torch.tensor(ExpectileSolver(TAUS, jacobian)(expectiles.numpy())))
    torch.testing.assert_close(expectile.expectiles_of(solved, torch.tensor(TAUS)), expectiles)


def test_a_row_with_no_finite_answer_is_returned_as_it_came():
    rows = np.array([[np.nan] * 11, [np.inf, *ROWS[0, 1:]]])
    np.testing.assert_array_equal(SOLVER(rows), rows)


def solve(pool, rows):
    pool.submit(rows)
    return pool.collect()


def new_children(before):
    return [child for child in psutil.Process().children() if child not in before]


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_answers_do_not_depend_on_the_number_of_workers(workers):
    before = psutil.Process().children()
    with closing(SolverPool(SOLVER, workers)) as pool:
        assert len(new_children(before)) == workers
        np.testing.assert_array_equal(solve(pool, ROWS), SOLVER(ROWS))
        np.testing.assert_array_equal(solve(pool, ROWS[:2]), SOLVER(ROWS[:2]))
    assert not new_children(before)


@pytest.mark.thorough
def test_workers_ignore_stop_signals_and_dead_ones_are_replaced():
    before = psutil.Process().children()
    with closing(SolverPool(SOLVER, 1)) as pool:
        solve(pool, ROWS)
        (worker,) = new_children(before)
        for number in STOP_SIGNALS:
            worker.send_signal(number)
        solve(pool, ROWS)
        assert new_children(before) == [worker]

        worker.suspend()
        pool.submit(ROWS)
        worker.kill()  # With rows in hand.
        np.testing.assert_array_equal(pool.collect(), SOLVER(ROWS))

        (worker,) = new_children(before)
        worker.kill()  # While idle.
        np.testing.assert_array_equal(solve(pool, ROWS), SOLVER(ROWS))


def test_rows_that_kill_every_worker_stop_the_run():
    with closing(SolverPool(np.linalg.inv, 1)) as pool, pytest.raises(RunFailed, match="died 5 times"):
        solve(pool, np.zeros((2, 3)))


@pytest.mark.parametrize(("waiting", "working", "notices"), [(3, 1, 1), (1, 3, 0)])
def test_a_run_that_mostly_waits_says_so_once(waiting, working, notices, monkeypatch, capsys):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pool_module, "time", clock)

    def slow_solver(rows):
        clock.now += waiting if clock.now else 100  # A slow start does not count.
        return rows

    pool = SolverPool(slow_solver, 0)
    for _ in range(100):
        solve(pool, ROWS)
        clock.now += working
    said = capsys.readouterr().err
    assert [said.count(text) for text in ("75%", "imputation.workers", "imputation=closed_form")] == [
        notices
    ] * 3
    assert said.count("notice") == notices


def test_solving_writes_no_file_so_the_install_may_be_read_only(tmp_path):
    package = shutil.copytree(
        Path(distrl.__file__).parent / "maths", tmp_path / "distrl/maths", ignore=lambda *_: ["__pycache__"]
    )
    (package.parent / "__init__.py").touch()
    before = set(tmp_path.rglob("*"))
    code = "import distrl.maths.expectile_conditions as compiled; print(compiled.__file__)"
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    said = subprocess.check_output(
        [sys.executable, "-Bc", code], cwd=tmp_path, env=os.environ | home, text=True
    )
    assert Path(said.strip()).parent == package
    assert set(tmp_path.rglob("*")) == before


def test_workers_import_no_torch():
    code = (
        "import sys, distrl.system.workers, distrl.maths.expectile_conditions; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
