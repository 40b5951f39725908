import ast
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]

# A package imports only from the layers below its own.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"benchmark", "lab"},
    {"doctor"},
    {"__init__"},
    {"api"},
    {"training"},
    {"playing"},
    {"learning"},
    {"build", "hardware"},
    {"extensions"},
    {"agents"},
    {"networks", "replay", "envs", "scores"},
    {"configs"},
    {"maths", "imputation", "runs", "games", "machine", "seeding", "state", "tensor_files", "terminal"},
    {"files"},
    {"errors", "grouping", "workers"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}


def imports_of(package):
    path = CHECKOUT / "distrl" / package
    for file in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def own_imports(package):
    names = {(*path, "__init__")[1] for path in imports_of(package) if path[0] == "distrl"}
    return {name if name in DEPTH else "__init__" for name in names} - {package}


def test_every_package_has_a_layer():
    assert {path.stem for path in (CHECKOUT / "distrl").iterdir()} - {"__pycache__", "py"} == set(DEPTH)


@pytest.mark.parametrize("package", sorted(DEPTH))
def test_imports_point_downwards(package):
    assert not {name for name in own_imports(package) if DEPTH[name] <= DEPTH[package]}


def test_scores_stand_on_run_folders_alone():
    assert own_imports("scores") <= {"runs", "files", "games", "errors", "grouping", "configs"}
    # Plain dataclasses, for the defaults of keys that a stored run lacks.
    assert {path[2] for path in imports_of("scores") if path[:2] == ["distrl", "configs"]} == {
        "schema",
        "older_formats",
    }


def users_of(*libraries):
    return {package for package in DEPTH if any(path[0] in libraries for path in imports_of(package))}


def test_a_lone_run_imports_nothing_of_the_launcher():
    code = "import sys, distrl.cli.train, distrl.runs.start; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "distrl.runs.loop" in modules
    assert "distrl.sweeps.launchers" not in modules and "distrl.sweeps.planning" not in modules


def test_who_knows_torch_and_hydra():
    assert not users_of("torch") & {"imputation", "runs", "files", "games", "scores", "configs", "machine"}
    assert users_of("hydra", "omegaconf") <= {"configs", "benchmark", "lab", "cli", "api"}


@pytest.mark.parametrize("name", ["agents", "networks", "replay", "configs"])
def test_the_top_level_links(name):
    assert (CHECKOUT / name).resolve() == (CHECKOUT / "distrl" / name).resolve()
