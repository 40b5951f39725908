"""Sharing out cores, memory and GPUs. The GPUs are make-believe."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from distrl.benchmark import plan
from distrl.benchmark.slots import Demand, Gpu, Machine, Slot, busy_cores, within_cores
from distrl.configs.compose import compose_config
from tests.benchmark.support import wait_until

ON_CPU = Demand("cpu", cores=1, memory=8, gpu_memory=0, disk=0, running_disk=0)
ON_GPU = Demand("cuda", cores=1, memory=2, gpu_memory=9, disk=0, running_disk=0)


@pytest.mark.parametrize(
    ("machine", "demand", "at_once"),
    [
        (Machine(4, 100), ON_CPU, 4),
        (Machine(4, 100), ON_CPU._replace(cores=3), 1),
        (Machine(2, 100), ON_CPU._replace(cores=3), 1),
        (Machine(4, 20), ON_CPU, 2),
        (Machine(4, 20, slots=7), ON_CPU, 7),
        (Machine(64, 100, [Gpu("a", 40), Gpu("b", 10), Gpu("c", 1)]), ON_GPU, 5),
        (Machine(64, 100, [Gpu("a", 40), Gpu("b", 10)]), ON_GPU._replace(device="cuda:1"), 1),
        (Machine(3, 100, [Gpu("a", 80)]), ON_GPU, 3),
        (Machine(4, 3).beside([Slot(1, 8), Slot(1, 8)]), ON_CPU, 2),
    ],
)
def test_jobs_at_once(machine, demand, at_once):
    assert machine.jobs_at_once([demand] * 20) == at_once


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("agent", ["dqn", "er_dqn"])
def test_threads_and_workers_fill_a_share_of_cores_and_no_more(agent, device):
    config = compose_config([f"agent={agent}", f"device={device}"])
    assert [busy_cores(within_cores(config, cores)) for cores in range(1, 9)] == list(range(1, 9))


def test_the_users_counts_stand():
    config = within_cores(compose_config(["threads=3", "env.threads=2", "imputation.workers=5"]), 1)
    assert (config.threads, config.env.threads, config.imputation.workers) == (3, 2, 5)
    assert busy_cores(config) == 8


def test_gpus_are_named_as_cuda_visible_devices_names_them(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-ab12")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, "[70, 30]\n"))
    assert plan.visible_gpus.__wrapped__() == [Gpu("5", 70), Gpu("GPU-ab12", 30)]


def test_six_jobs_on_two_slots_each_have_their_own_gpu_and_folder(benchmark, stand_in, monkeypatch):
    monkeypatch.setattr(plan, "usable_cores", lambda: 16)
    monkeypatch.setattr(plan, "resolve_auto", lambda config: replace(config, device="cuda", precision="bf16"))
    monkeypatch.setattr(plan, "visible_gpus", lambda: [Gpu("3", 2 * 10**9), Gpu("5", 2 * 10**9)])
    stand_in.order("hold-0")
    with ThreadPoolExecutor() as pool:
        status = pool.submit(benchmark, "seeds=6", "device=auto")
        try:
            wait_until(lambda: len(stand_in.starts) == 6 or status.done())
        finally:
            stand_in.cancel("hold-0")
    assert status.result() == 0
    gpus = {int(start["seed"]): start["gpu"] for start in stand_in.starts}
    assert gpus == {0: "3", 1: "5", 2: "5", 3: "5", 4: "5", 5: "5"}
    assert max(start["alive"] for start in stand_in.starts) <= 2
    assert len({start["run_dir"] for start in stand_in.starts}) == 6
