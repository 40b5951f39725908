"""Sharing out cores, memory and GPUs. The GPUs are make-believe."""

from itertools import repeat

import pytest

from distrl.configs.compose import compose_config
from distrl.runs.trials.memory import Footprint
from distrl.sweeps.planning.slots import Machine, Slot
from distrl.system.limits import Gpu
from distrl.training.auto import busy_cores, within_allocation, within_cores

H100 = [Gpu("0", 80)]


@pytest.fixture(autouse=True)
def round_footprints(monkeypatch):
    def footprint(config):
        return Footprint(*((8, 0) if config.device == "cpu" else (2 + config.imputation.workers, 9)), 0, 0, 0)

    monkeypatch.setattr("distrl.sweeps.planning.slots.footprint", footprint)


def config_of(text):
    return compose_config(["agent=dqn", "device=cpu", *text.split()])


def counts(config):
    return config.threads, config.env.threads, config.imputation.workers


@pytest.mark.parametrize(
    ("machine", "overrides", "at_once"),
    [
        (Machine(4, 100), "", 4),
        (Machine(4, 100), "threads=3", 1),
        (Machine(2, 100), "threads=3", 1),
        (Machine(4, 20), "", 2),
        (Machine(4, 20, slots=7), "", 7),
        (Machine(64, 100, [Gpu("a", 40), Gpu("b", 10), Gpu("c", 1)]), "device=cuda", 5),
        (Machine(64, 100, [Gpu("a", 40), Gpu("b", 10)]), "device=cuda:1", 1),
        (Machine(64, 1000, [Gpu("a", 1000)]), "device=cuda", 48),
        (Machine(3, 100, H100), "device=cuda", 3),
        (Machine(4, 3).beside([Slot(1, 8), Slot(1, 8)]), "", 2),
    ],
)
def test_jobs_at_once(machine, overrides, at_once):
    assert len(machine.share([config_of(overrides)] * 60)) == at_once


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("agent", ["dqn", "er_dqn"])
def test_a_lone_run_a_local_job_and_a_slurm_job_fill_the_same_cores_alike(agent, device):
    config = config_of(f"agent={agent} device={device}")
    for cores in range(1, 9):
        alone, ((local, _),) = within_cores(config, cores), Machine(cores, 100, H100).share([config])
        assert alone == local == within_allocation(config, cores)
        assert busy_cores(alone) == cores


@pytest.mark.parametrize(("cores", "shared"), [(8, (1, 2, 6)), (16, (1, 4, 12)), (128, (1, 8, 120))])
def test_on_a_gpu_workers_get_every_core_that_the_emulators_leave(cores, shared):
    assert counts(within_cores(config_of("agent=er_dqn device=cuda"), cores)) == shared


@pytest.mark.parametrize(
    ("cores", "gpu_memory", "own"),
    [(16, 80, [4] * 4), (18, 80, [5, 5, 4, 4]), (64, 20, [32, 32]), (15, 20, [8, 7])],
)
def test_a_sweep_on_a_gpu_leaves_no_core_idle(cores, gpu_memory, own):
    shares = Machine(cores, 1000, [Gpu("0", gpu_memory)]).share(repeat(config_of("agent=er_dqn device=cuda")))
    assert [slot.cores for _, slot in shares] == own


@pytest.mark.parametrize(
    ("overrides", "memory", "given"),
    [
        ("device=cuda", 1000, (1, 16, 0)),
        ("agent=er_dqn device=cuda", 1000, (1, 4, 12)),
        ("agent=er_dqn device=cuda", 20, (1, 1, 3)),
        ("device=cuda env.threads=2", 1000, (1, 2, 0)),
        ("", 1000, (1, 8, 0)),
        ("agent=er_dqn", 1000, (1, 8, 0)),
        ("threads=2", 1000, (2, 2, 0)),
    ],
)
def test_each_job_of_a_full_machine_can_use_the_cores_that_others_leave(overrides, memory, given):
    shares = Machine(16, memory, [Gpu("0", 1000)]).share(repeat(config_of(overrides)))
    assert {counts(config) for config, _ in shares} == {given}
    assert sum(slot.cores for _, slot in shares) == 16
    assert sum(slot.memory for _, slot in shares) <= memory


def test_cores_that_one_job_cannot_use_go_to_anothers_workers():
    configs = [config_of("device=cuda"), config_of("agent=er_dqn device=cuda")]
    assert [counts(config) for config, _ in Machine(64, 1000, H100).share(configs)] == [
        (1, 16, 0),
        (1, 8, 40),
    ]


def test_a_job_that_starts_later_gets_the_free_cores_and_the_workers_that_memory_allows():
    config, taken = config_of("agent=er_dqn device=cuda"), [Slot(8, 10, "0", 9)]
    for memory, workers in ((1000, 18), (20, 8)):
        ((given, _),) = Machine(32, memory, [Gpu("0", 20)]).share([config] * 5, taken)
        assert given.imputation.workers == workers


def test_the_users_counts_stand():
    config = within_cores(compose_config(["threads=3", "env.threads=2", "imputation.workers=5"]), 1)
    assert counts(config) == (3, 2, 5)
    assert busy_cores(config) == 8


def test_workers_never_decide_a_runs_threads():
    threads = {within_cores(config_of(f"agent=er_dqn imputation.workers={n}"), 8).threads for n in (0, 2, 7)}
    assert threads == {4}
