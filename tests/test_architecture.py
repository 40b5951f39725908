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
    {"sweeps", "lab"},
    {"__init__"},
    {"api"},
    {"runs"},
    {"policy"},
    {"training"},
    {"extensions"},
    {"agents"},
    {"networks", "replay", "envs", "scores"},
    {"configs"},
    {"maths", "stored"},
    {"system"},
    {"errors"},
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
    assert own_imports("scores") <= {"stored", "system", "errors", "configs"}
    # These three know nothing of Hydra.
    assert {path[2] for path in imports_of("scores") if path[:2] == ["distrl", "configs"]} == {
        "schema",
        "older_formats",
        "games",
    }


def users_of(*libraries):
    return {package for package in DEPTH if any(path[0] in libraries for path in imports_of(package))}


def test_a_lone_run_imports_nothing_of_the_launcher():
    code = "import sys, distrl.cli.train, distrl.runs.start; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "distrl.runs.loop" in modules
    assert "distrl.sweeps.launchers" not in modules and "distrl.sweeps.planning" not in modules


def test_scores_status_and_scipys_workers_start_without_torch():
    code = (
        "import sys, distrl.cli.scores, distrl.cli.status, distrl.system.workers, distrl.maths.scipy_solver"
    )
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_who_knows_torch_and_hydra():
    assert not users_of("torch") & {"stored", "scores", "configs"}
    assert users_of("hydra", "omegaconf") <= {"configs", "sweeps", "lab", "cli", "api"}


@pytest.mark.parametrize("name", ["agents", "networks", "replay", "configs"])
def test_the_top_level_links(name):
    assert (CHECKOUT / name).resolve() == (CHECKOUT / "distrl" / name).resolve()
