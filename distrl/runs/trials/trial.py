"""The one trial of a config, which a run, a sweep, `check_agent` and the doctor all make."""

from dataclasses import replace
from typing import NamedTuple

from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs import Emulators, make_emulators
from distrl.errors import is_out_of_memory, require_extra, say
from distrl.runs.trials import contract
from distrl.runs.trials.agreement import graph_fault
from distrl.runs.trials.compilation import compile_fault
from distrl.runs.trials.memory import check_fits_here
from distrl.runs.warm_start import warm_start
from distrl.training.auto import resolve_auto
from distrl.training.graphs import has_graphs
from distrl.training.torch_settings import applied


class Faults(NamedTuple):
    """Says why a run cannot use CUDA graphs, or compiled code. It can train without either."""

    of_graphs: str | None
    of_compiling: str | None

    @property
    def may_pass(self) -> bool:
        """Tells if compiling has only lacked memory or disk, and so may work another time."""
        return is_out_of_memory(self.of_compiling) or "No space left" in str(self.of_compiling)


def try_out(config: Config, emulators: Emulators, is_new: bool) -> Faults:
    """Raises if the run could not train here at all. `config` has no `auto` left in it."""
    if is_new:
        _check_parts(config, emulators, is_strict=False)
    check_fits_here(config)
    with applied(config):
        of_graphs = (
            graph_fault(config, emulators) if config.cuda_graphs and has_graphs(config.device) else None
        )
        if not config.compile:
            return Faults(of_graphs, None)
        if config.log.progress:
            say("Compiling the update, which can take a minute.")
        config = replace(config, cuda_graphs=config.cuda_graphs and not of_graphs)
        return Faults(of_graphs, compile_fault(config, emulators))


def try_on_cpu(config: Config, is_strict: bool) -> None:
    """Makes the part of a new run's trial that is the same on every machine."""
    config = resolve_auto(replace(config, device="cpu"))
    _check_parts(config, make_emulators(config, 1), is_strict)


def _check_parts(config: Config, emulators: Emulators, is_strict: bool) -> None:
    """The user's classes must keep their promises. `is_strict` asks that of all classes, as on a GPU."""
    if config.wandb.project:
        require_extra("wandb", "wandb.project", "wandb")
    if is_strict or foreign_classes(config):
        contract.check(config, emulators, capturable=is_strict or config.device != "cpu")
    elif config.init_from:
        warm_start(config, emulators)
