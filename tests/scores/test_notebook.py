import pickle
import subprocess
import sys

import pytest

import distrl
from distrl.errors import DistrlError


def test_the_function_gives_what_the_command_prints(write_run, scores, printed):
    run = write_run([1, 5, 9])
    options = {"frames": 2e6, "rule": "final", "rename": {"c51": "Mine"}, "games": ["Pong"]}
    table = distrl.scores(run.path, against="dqn_zoo", **options)
    arguments = [run.path, "--against=dqn_zoo", "--frames=2M", "--rule=final", "--rename=c51=Mine"]
    assert table == scores(*arguments, "--games=pong") == pickle.loads(pickle.dumps(table))
    assert str(table) == printed(*arguments)
    assert table._repr_markdown_() == table.render("md") == printed(*arguments, "--format=md")
    (row,) = table.rows()
    assert (row["agent"], row["pong"], row["iqm"]) == ("Mine", 5, pytest.approx(2570 / 35.3))


@pytest.mark.parametrize(
    ("sources", "options", "problem"),
    [
        ([], {}, "nothing to score"),
        ([["btr", "dqn_zoo"]], {}, "an argument of its own"),
        (["btr"], {"frames": -1}, "positive count"),
        (["btr"], {"pinball_random": 17667.9}, "pinball_random is one of"),
    ],
)
def test_bad_arguments_are_refused(sources, options, problem):
    with pytest.raises(DistrlError, match=problem):
        distrl.scores(*sources, **options)


@pytest.mark.parametrize("first", ["import distrl.scores.rules", "from distrl import scores", "pass"])
def test_it_is_callable_whatever_was_imported_first_and_needs_no_torch(first):
    program = f"{first}; import sys, distrl; distrl.scores('mnih2015'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
