import pytest

from distrl.system import limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "50000 100000",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": "5096",
                "job/memory.stat": "anon 1000\nfile 3000\nanon_thp 0",
            },
        ),
        (
            "2:cpu,cpuacct:/job\n1:memory:/job",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/job/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "5096",
                "memory/job/memory.stat": "cache 3000\nrss 10\ntotal_rss 1000",
            },
        ),
    ],
)
def test_what_is_left_under_cgroup_limits_binds(membership, files, tmp_path, monkeypatch):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    assert (limits.usable_cores(), limits.available_memory()) == (1, 4096)


def test_gpus_are_named_as_cuda_visible_devices_names_them(monkeypatch):
    monkeypatch.setattr(limits, "_DESCRIBE_GPUS", 'print(\'[[70, "cd34", 9], [30, "ab12", 6]]\')')
    assert limits.read_gpus({"CUDA_VISIBLE_DEVICES": "5, MIG-ab12"}) == [
        limits.Gpu("5", 70, "GPU-cd34", isolates_clients=True),
        limits.Gpu("MIG-ab12", 30, "MIG-ab12", isolates_clients=False),
    ]
