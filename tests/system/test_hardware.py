import platform
import resource

import pytest
import torch

from distrl.configs.compose import compose_config
from distrl.training.auto import resolve_auto
from distrl.training.torch_settings import applied

LIBC, LIBC_VERSION = platform.libc_ver()


@pytest.mark.skipif(
    LIBC != "glibc" or int(LIBC_VERSION.split(".")[1]) < 35, reason="needs glibc 2.35 or later"
)
def test_a_block_of_fp32_pixels_is_not_faulted_in_again_and_again():
    def page_faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        torch.ones(320, 4, 84, 84)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    with applied(resolve_auto(compose_config(["agent=dqn", "device=cpu", "threads=1"]))):
        assert min(page_faults() for _ in range(20)) < 10
