"""Every random stream is a function of the run's seed, a label and a counter, so none needs saving."""

from hashlib import blake2b


def derive_seed(seed: int, label: str, *counters: int) -> int:
    """A seed unrelated to that of any other arguments. It has 31 bits, the most that ale-py takes."""
    name = "/".join([str(seed), label, *map(str, counters)])
    return int.from_bytes(blake2b(name.encode(), digest_size=4).digest(), "big") >> 1
