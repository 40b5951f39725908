"""Hydra's flags, which `train` and `benchmark` share."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from omegaconf import OmegaConf

from distrl.configs.own_files import OwnFiles
from distrl.configs.reference import as_tree
from distrl.configs.schema import Config
from distrl.configs.tree import explained
from distrl.errors import DistrlError

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-cd",
        "--config-dir",
        "-cp",
        "--config-path",
        metavar="DIR",
        help="a folder of your own Hydra configs",
    )
    add("-cn", "--config-name", metavar="NAME", help="the primary config, in that folder or the current one")
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="only print the run's config, Hydra's, or both")
    add("--resolve", action="store_true", help="with --cfg, print the value of each ${…}")
    add("-p", "--package", metavar="KEY", help="with --cfg, print only this section")
    add(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=_INFO,
        help="only print what Hydra composes, and from where",
    )


def files_of(options: argparse.Namespace) -> OwnFiles:
    if (options.resolve or options.package) and not options.cfg:
        raise DistrlError("--resolve and --package go with --cfg")
    return OwnFiles(options.config_dir, options.config_name)


def print_info(kind: str, overrides: Sequence[str], files: OwnFiles) -> int:
    from distrl.configs.hydra_jobs import show_info

    show_info(kind, overrides, files)
    return 0


def print_config(
    config: Config,
    as_written: Mapping[str, Any],
    overrides: Sequence[str],
    files: OwnFiles,
    options: argparse.Namespace,
) -> None:
    tree: Any = as_tree(config, {} if options.resolve else as_written)
    with explained("the config"):
        if options.cfg != "job":
            from distrl.configs.hydra_jobs import hydras_own_config

            hydra = hydras_own_config(overrides, files, str(config.run_dir), options.resolve)
            tree = OmegaConf.merge({"hydra": hydra}, tree if options.cfg == "all" else {})
        section = (
            tree
            if options.package in (None, "_global_")
            else OmegaConf.select(tree, options.package, default=...)
        )
        if section is ...:
            raise DistrlError(f"--package {options.package}: the config has no such key")
    if not OmegaConf.is_config(section):
        print(section)
    else:
        print(f"# @package {options.package}\n" * (section is not tree) + OmegaConf.to_yaml(section), end="")
