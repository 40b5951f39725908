import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest
import torch
from scipy.optimize import approx_fprime, root

from distrl.errors import RunFailed
from distrl.imputation.pool import SolverPool
from distrl.imputation.solver import ExpectileConditions, ExpectileSolver
from distrl.maths import expectile, levels, particles
from distrl.training.signals import STOP_SIGNALS

TAUS = levels.evenly_spaced(11, 0.01).numpy()
ROWS = np.sort(np.random.default_rng(0).normal(size=(12, 11)))
SOLVER = ExpectileSolver(TAUS)


def test_the_conditions_are_the_papers():
    expectiles, z = ROWS[:2]
    conditions = ExpectileConditions(expectiles, TAUS)
    by_loops = [
        sum(abs(tau - (value <= point)) * (value - point) for value in z) / 11
        for tau, point in zip(TAUS, expectiles, strict=True)
    ]
    np.testing.assert_allclose(conditions.residual(z), by_loops, atol=1e-14)
    np.testing.assert_allclose(conditions.jacobian(z), approx_fprime(z, conditions.residual), atol=1e-7)


@pytest.mark.parametrize("jacobian", [True, False])
def test_each_row_is_a_plain_call_to_root(jacobian):
    for row, solved in zip(ROWS, ExpectileSolver(TAUS, jacobian)(ROWS), strict=True):
        conditions = ExpectileConditions(row, TAUS)
        extra = {"jac": conditions.jacobian} if jacobian else {}
        np.testing.assert_array_equal(solved, root(conditions.residual, row, **extra).x)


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


def test_workers_import_no_torch():
    code = "import sys, distrl.imputation.worker, distrl.imputation.solver; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
