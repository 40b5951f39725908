"""Score tables as papers, READMEs and spreadsheets give them."""

import csv
import gzip
import io
import random
import tracemalloc
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook, load_workbook

from distrl.errors import DistrlError
from distrl.scores.baselines import Baselines
from distrl.scores.readers import read_sources
from distrl.scores.request import Request

LOG = "model,game,seed,frame,eval_return\nc51,pong,0,1000,-21\ndqn,pong,1,1000,20\n"


def saved(text, name="table.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("table.xlsx")
    return "table.xlsx"


def read(name):
    """The scores by agent and game, and the notes."""
    source = read_sources([name], Request([]))
    return {column.heading: column.means for column in source.columns}, " ".join(source.omissions)


@pytest.mark.parametrize(
    "heading",
    [
        *("Unnamed: 0", "step", "c51 SE", "c51 std dev", "c51 (% human)", "mine_normalized", "c51 95% CI"),
        *("c51 standard error", "C51 human-normalised score", "c51_max", "±", "SE", "dqn_std"),
        *("global_step", "total_timesteps", "count", "Runtime", "hours", "lr"),
    ],
)
def test_a_column_that_holds_no_scores_is_set_aside(heading):
    table, notes = read(saved(f"game,c51,{heading}\npong,3,2%\n"))
    assert table == {"c51": {"pong": 3}}
    assert heading in notes


@pytest.mark.parametrize("name", ["c51_naive", "SD-DQN", "3-step DQN", "c51 (10%)", "Human", "model", "Sem2"])
def test_an_agent_is_not_mistaken_for_a_statistic(name):
    assert read(saved(f"game,c51,{name}\npong,3,2\n")) == ({"c51": {"pong": 3}, name: {"pong": 2}}, "")


@pytest.mark.parametrize("name", ["Rainbow SE", "std_c51", "Normalized C51"])
def test_a_heading_that_could_be_a_statistic_is_an_agent_only_if_it_is_chosen(name, scores):
    table, notes = read(file := saved(f"game,c51,{name}\npong,3,2\n"))
    assert list(table) == ["c51"] and name in notes
    assert list(scores(file, "--columns", "c51")["agents"]) == ["c51"]
    assert list(scores(file, "--columns", f"c51,{name}")["agents"]) == ["c51", name]


@pytest.mark.parametrize(
    "cell",
    ["18.0 ± 1.0", "18±1", "18 +/- 1", "18 (45)", "18(4%)", "18 [17, 19]", "18*", "18†", "18²", "18 ± 1[a]"],
)
def test_what_follows_a_score_is_set_aside(cell):
    table, notes = read(saved(f'game,A\nPong*,"{cell}"\n'))
    assert table == {"A": {"pong": 18}}
    assert cell in notes


@pytest.mark.parametrize(
    "cell", ["10^3", "10³", "2*10^3", "5k", "45% (123)", "12* / 15*", "1 ± 2 / 3", "± 1"]
)
def test_a_cell_that_may_mean_something_else_is_refused(cell, refusal):
    assert "is not a number" in refusal(saved(f"game,A\npong,{cell}\n"))


def test_commas_mark_thousands_in_a_comma_separated_file_unless_it_shows_otherwise():
    table, notes = read(saved('game,A\nalien,"3,166"\nasterix,"266,434"\npong,21\n'))
    assert table == {"A": {"alien": 3166, "asterix": 266434, "pong": 21}}
    assert "thousands" in notes
    assert read(saved('game,A\nalien,"3,166"\npong,"2,5"\n')) == ({"A": {"alien": 3.166, "pong": 2.5}}, "")


def test_a_game_outside_the_57_has_a_raw_score_and_changes_no_aggregate(scores):
    table = scores(saved("game,A\nAirRaid-v4,5\npong,14.6\n"))
    found = table["agents"]["A"]
    assert (found["games"], found["mean"], found["scores"]["air_raid"]["score"]) == (1, 100, 5)
    assert any("air_raid" in note for note in table["notes"]) and not table["warnings"]


def test_rows_that_are_for_no_game_are_set_aside():
    text = (
        "game,A\npong,1\nMean,12%\nMedian HNS,3\nOptimality Gap,0.4\n* From Mnih et al., 2015\nSource: us\n"
    )
    table, notes = read(saved(text))
    assert table == {"A": {"pong": 1}}
    assert all(label in notes for label in ("Mean", "Median HNS", "Optimality Gap", "Mnih", "Source"))
    table, notes = read(saved("agent,game,score\nA,pong,1\nTotal,,1\n"))
    assert table == {"A": {"pong": 1}} and "Total" in notes


@pytest.mark.parametrize("headings", ["seed_0,seed_1", "Seed 1,Seed 2", "c51 (seed0),c51 (seed1)"])
def test_a_column_for_each_seed_does_not_pass_for_rival_agents(headings, refusal, scores):
    file = saved(f"game,{headings}\npong,3,4\n")
    assert "look like seeds" in refusal(file)
    assert len(scores(file, "--columns", headings)["agents"]) == 2


def test_a_mean_over_seeds_is_not_another_seed(refusal):
    assert "row 3: 'mean' would count" in refusal(saved("game,seed,A\npong,1,3\npong,mean,3\n"))
    assert read(saved("game,seed,A\npong,mean,3\n"))[0] == {"A": {"pong": 3}}


def test_a_markdown_table_among_prose():
    text = (
        "# Results\n\n| key | value |\n|-|-|\n| lr | 1 |\n\n| Game | `my_dqn` |\n|:--|--:|\n"
        "| [Q\\*bert](q.png) | **1,234** |\n| Pong | 12<sup>3</sup> |\n\nMore, later.\n\n"
        "Game | B\n--- | ---\nPong | 1\n"
    )
    table, notes = read(saved(text, "README.md"))
    assert table == {"my_dqn": {"qbert": 1234, "pong": 12}}
    assert "only the table at line 7" in notes and "leave out the table at line 14" in notes


def test_a_workbook_gives_its_first_table_and_its_numbers_exactly():
    rows = [["Title"], [], ["Game", "A"], ["Pong", 1.234], ["Alien", "2,5"], ["Qbert", "1.234"]]
    table, notes = read(workbook(About=[["Hello"]], Raw=rows, Other=[["game", "B"], ["pong", 1]]))
    assert table == {"A": {"pong": 1.234, "alien": 2.5, "qbert": 1234}}
    assert "leave out sheet 'Other'" in notes


def test_a_damaged_workbook_is_refused(refusal):
    path = Path(workbook(Raw=[["game", "A"], ["pong", 1]]))
    path.write_bytes(path.read_bytes()[:-50])
    assert "not a readable .xlsx file" in refusal(path)


def test_rows_that_differ_in_an_unknown_name_are_asked_about(refusal, scores):
    message = refusal(saved(LOG))
    assert "--columns agent=model" in message and "--columns table" in message
    assert list(scores("table.csv", "--columns", "agent=model")["agents"]) == ["dqn", "c51"]
    pooled = scores("table.csv", "--columns", "table")
    assert "Rows that differ in model count as one agent" in " ".join(pooled["warnings"])
    assert "--columns agent=HEADING" in refusal(saved(LOG.replace("pong,1", "pong,0")))
    mixed = "model,game,frame,eval_return\nc51,pong,1,5\ndqn,pong,2,5\n"
    assert "--columns agent=model" in refusal(saved(mixed))


@pytest.mark.parametrize(
    "text",
    [
        "x,game,seed,frame,eval_return\n0.1,pong,0,1,5\n0.1,pong,0,2,5\n0.2,pong,1,1,5\n",
        "x,game,seed,frame,eval_return\nc51,pong,0,1,5\ndqn,alien,0,1,5\n",
        "x,agent,game,seed,score,kind\nbig,A,pong,0,5,\nsmall,A,pong,1,5,\n",
    ],
)
def test_rows_are_never_pooled_in_silence(text):
    assert "Rows that differ in x count as one agent" in read(saved(text))[1]


def test_what_a_log_measures_needs_no_note():
    text = "game,seed,frame,eval_return,loss\npong,0,1,5,nan\npong,0,2,5,0.2\npong,1,1,5,0.3\n"
    assert read(saved(text))[1] == ""


@pytest.mark.parametrize(
    "text",
    [
        "epoch,eval_return\n1,3\n2,4\n",
        "game,epoch,eval_return\npong,1,3\npong,2,4\n",
        "agent,game,seed,epoch,eval_return\nA,pong,0,1,3\nA,pong,0,2,4\n",
    ],
)
def test_a_log_is_told_that_it_has_no_frame_column(text, refusal, scores):
    assert "no frame column" in refusal(saved(text, "pong.csv"))
    (agent,) = scores("pong.csv", "--columns", "frames=epoch")["agents"].values()
    assert agent["scores"]["pong"]["score"] == 4


def test_columns_chooses_agents_or_whole_sources(scores, refusal):
    file = saved('game,A,"B (x=1, y=2)"\npong,1,2\n')
    assert len(scores(file, "dabney2017", "--columns", "A,dabney2017")["agents"]) == 3
    chosen = scores(file, "dabney2017", "--columns", "B (x=1, y=2),qr_dqn_1")
    assert set(chosen["agents"]) == {"B (x=1, y=2)", "qr_dqn_1"}
    assert "unknown column 'qr_dq_1'. Did you mean qr_dqn_1" in refusal("dabney2017", "--columns", "qr_dq_1")
    assert "unknown heading 'model'" in refusal(file, "--columns", "agent=model")


def test_a_chosen_score_column_wins_over_the_usual_one(scores):
    file = saved("agent,game,frames,eval_return,score,mine\nA,pong,5,1,2,3\n")
    assert scores(file, "--columns", "score=mine")["agents"]["A"]["scores"]["pong"]["score"] == 3


def test_a_long_log_takes_a_few_times_its_size_in_memory():
    rows = "".join(f"A,hero,{i % 5},{i}000,{i}.5\n" for i in range(20_000))
    file = saved(f"agent,game,seed,frame,eval_return\n{rows}")
    tracemalloc.start()
    read(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * len(rows)


def test_input_past_a_limit_is_refused(refusal):
    def rows(pattern):
        return saved("agent,game,seed,score\n" + "".join(map(pattern.format, range(2001))))

    assert "at most 2,000 seeds" in refusal(rows("A,pong,{},1\n"))
    assert "2,000 agents" in refusal(rows("A{},pong,1,1\n"))
    assert "a line of over" in refusal(saved("," * 100_001))
    assert "over 0.5 MB" in refusal(saved("|game|A|\n|-|-|\n" + "|pong|1|\n" * 60_000))
    with ZipFile("big.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(50_000_001))
    assert "unpacked" in refusal("big.xlsx")


RANGES = dict.fromkeys(["alien", "ms_pacman", "up_n_down", "hero", "air_raid", "pooyan"], (200, 3e5))
RANGES |= {"pong": (-21, 21), "skiing": (-3e4, -4e3), "private_eye": (-1e3, 1e3)}


def random_table(generator):
    """A file's name, and the scores that it holds."""
    pick = generator.choice
    agents = generator.sample(["c51", "QR-DQN", "mine", "er_dqn", "er_dqn_naive"], generator.randint(1, 3))
    games = generator.sample(list(RANGES), generator.randint(1, 6))
    form = pick([",", ";", "\t", "md", "xlsx"])
    decimals = pick([0, 1, 2] if form in (",", "md") else [1, 2])
    expected = {
        a: {game: round(generator.uniform(*RANGES[game]), decimals) for game in games} for a in agents
    }
    grouping, marks = pick(["", ","]), str.maketrans(".,", pick([".,", ",."]) if decimals else ".,")

    def cell(score):
        remark = pick(["", "", " ± 1.0", " (45)", "*", "†"])
        if form == "xlsx" and not remark:
            return score
        return f"{score:{grouping}.{decimals}f}{remark}".translate(marks)

    def label(game):
        return pick([game, game.replace("_", " ").title(), f"ALE/{game.title().replace('_', '')}-v5"])

    labels = [*games, *generator.sample(["Mean", "Median"], generator.randint(0, 2))]
    generator.shuffle(labels)
    columns = [[a, *(cell(expected[a].get(game, 7.0)) for game in labels)] for a in agents]
    extras = ["Unnamed: 0", "step", "x_normalized", *(pick(agents) + end for end in (" SE", " (% human)"))]
    for heading in generator.sample(extras, generator.randint(0, 3)):
        columns.append([heading, *(pick(["1,5", "2.5", "7%"]) for _ in labels)])
    columns.append(["Game", *(label(game) if game in games else game for game in labels)])
    generator.shuffle(columns)
    rows = list(zip(*columns, strict=True))
    if form == "xlsx":
        return workbook(Scores=rows), expected
    if form == "md":
        rows.insert(1, ["---"] * len(columns))
        return saved("".join(f"| {' | '.join(row)} |\n" for row in rows), "table.md"), expected
    text = io.StringIO()
    csv.writer(text, delimiter=form, lineterminator="\n").writerows([["Scores"]] * pick([0, 1]) + rows)
    return saved(text.getvalue()), expected


def test_any_table_written_in_these_ways_reads_back_the_same():
    for seed in range(150):
        name, expected = random_table(random.Random(seed))
        assert read(name)[0] == expected, seed


def test_a_damaged_table_is_read_or_refused():
    for seed in range(150):
        generator = random.Random(seed)
        path = Path(random_table(generator)[0])
        content = bytearray(path.read_bytes())
        for _ in range(3):
            at = generator.randrange(len(content))
            content[at : at + generator.randrange(4)] = bytes([generator.choice(b'\0\n",;|-(*9e\xff')])
        path.write_bytes(content)
        with suppress(DistrlError):
            assert read(path)[0], seed


RAW = {"alien": 3069, "boxing": 71.8, "breakout": 401.2, "enduro": 0, "pong": 18.9}


def beside_dqn(heading, score):
    return saved(f"game,dqn,{heading}\n" + "".join(f"{g},{raw},{score(g)}\n" for g, raw in RAW.items()))


@pytest.mark.parametrize(
    ("heading", "score"),
    [
        ("Other", lambda game: round(Baselines().percent(game, RAW[game]))),
        ("Other", lambda game: round(Baselines().percent(game, RAW[game]) / 100, 2)),
        ("Normalized DQN", lambda game: Baselines().percent(game, RAW[game])),
        ("H", Baselines().human.get),
        ("Noise", Baselines().random.get),
        ("Human", {"alien": 6875, "boxing": 4.3, "breakout": 31.8, "enduro": 309.6, "pong": 9.3}.get),
        ("Random play", {"alien": 184.8, "boxing": -3, "breakout": 1.2, "enduro": 0, "pong": -20.4}.get),
    ],
)
def test_values_show_a_column_to_be_no_agent_unless_it_is_chosen(heading, score, scores):
    table, notes = read(beside_dqn(heading, score))
    assert table == {"dqn": RAW} and heading in notes
    assert heading in scores("table.csv", "--columns", f"dqn,{heading}", "--units", "raw")["agents"]


@pytest.mark.parametrize(
    ("heading", "score"),
    [
        ("untrained", {"alien": 210, "boxing": 0, "breakout": 2, "enduro": 0, "pong": -20.7}.get),
        ("Random Ensemble", lambda game: 0.9 * RAW[game]),
        ("twin", RAW.get),
    ],
)
def test_values_keep_an_agent_that_only_resembles_a_baseline(heading, score):
    assert list(read(beside_dqn(heading, score))[0]) == ["dqn", heading]


@pytest.mark.parametrize(
    "heading", ["DrQ random shift", "random_crop", "Random Ensemble Mixture", "DQN (human starts)"]
)
def test_an_agent_with_a_baseline_in_its_name_is_kept(heading):
    for baseline in (Baselines().random, Baselines().human):
        assert heading in read(beside_dqn(heading, lambda game, near=baseline: 0.9 * near[game] + 1))[0]


def test_a_diverged_agent_is_kept():
    rows = "pong,20,-20.7\ntennis,10,-23.8\nbreakout,300,2.4\nfreeway,30,0\nenduro,900,0\n"
    assert list(read(saved(f"game,good,diverged\n{rows}"))[0]) == ["good", "diverged"]


@pytest.mark.parametrize(
    "headings", ["Random,Human", "Rand.,Avg. Human", "Uniform Random Policy,human_score"]
)
def test_a_baselines_own_heading_takes_only_one_game(headings):
    assert list(read(saved(f"game,{headings},dqn,c51\npong,-20.7,14.6,19,20\n"))[0]) == ["dqn", "c51"]


def test_baselines_in_a_long_table_and_a_heading_without_spaces_are_set_aside():
    rows = [f"A,{game},{raw}\nHuman,{game},{Baselines().human[game]}\n" for game, raw in RAW.items()]
    assert read(saved("agent,game,score\n" + "".join(rows)))[0] == {"A": RAW}
    assert read(saved("Game,ScoreAverage,ScoreNormalized\npong,3,0.7\n"))[0] == {"ScoreAverage": {"pong": 3}}


def test_a_log_that_ends_with_its_last_episode_is_finished_and_meets_atari_100k(scores):
    ends = (399_988, 399_120, 398_400)
    rows = "".join(f"spr,pong,{seed},{at},1\n" for seed, end in enumerate(ends) for at in (200_000, end))
    log = f"agent,game,seed,frame,eval_return\n{rows}"
    table = scores(saved(log), "--against", "atari100k")
    assert not any(run["unfinished"] for run in table["agents"]["spr"]["scores"]["pong"]["runs"])
    assert table["comparisons"][0]["placement"]["games"]["pong"]["frames"] == 400_000
    assert not any("budget" in line for line in scores("table.csv", "vanhasselt2019")["warnings"])
    runs = scores(saved(log + "spr,pong,3,380000,1\n"))["agents"]["spr"]["scores"]["pong"]["runs"]
    assert [run["unfinished"] for run in runs] == [False, False, False, True]


@pytest.mark.parametrize(
    ("env_id", "game", "frames"),
    [
        ("PongNoFrameskip-v4", "pong", 600),
        ("ALE/Pong-v5", "pong", 2400),
        ("CartPole-v1", "CartPole-v1", 600),
        ("None", "boxing", None),
    ],
)
def test_a_monitor_file_gives_its_games_training_episodes(scores, env_id, game, frames):
    Path("boxing").mkdir()
    episodes = "r,l,t\r\n-21.0,100,1.5\r\n9.0,200,3.1\r\n3.0,300,4.2\r\n"
    file = saved(f'#{{"t_start": 1.7e9, "env_id": "{env_id}"}}\n{episodes}', "boxing/monitor.csv")
    table = scores(file)
    (agent,) = table["agents"].values()
    assert (agent["scores"][game]["score"], agent["frames"]) == (-3, frames)
    assert "training episodes" in table["warnings"][0]


MONITOR = '#{"t_start": 1.7e9, "env_id": "PongNoFrameskip-v4"}\nr,l,t\n'


def test_a_monitor_file_is_a_mean_of_100_episodes_that_meets_a_reference_under_one_rule(scores):
    returns = [21, *[-20] * 2399, *[0, 10] * 50]
    file = saved(MONITOR + "".join(f"{each},4000,1.5\n" for each in returns), "monitor.csv")
    for rule in ("best", "final"):
        table = scores(file, "--against", "dqn_zoo", "--columns", "dqn", "--rule", rule)
        game = table["comparisons"][0]["placement"]["games"]["pong"]
        assert (game["score"], game["frames"]) == (5, 10_000_000)
        assert not any("--rule" in warning for warning in table["warnings"])


@pytest.mark.parametrize("rest", ["-", "-2", "-20.0,9"])
def test_only_a_monitor_files_last_line_may_be_half_written(rest, refusal):
    assert read(saved(f"{MONITOR}-21,800,0.1\n{rest}", "monitor.csv"))[0] == {"monitor": {"pong": -21}}
    assert "row 3 is not an episode" in refusal(saved(f"{MONITOR}{rest}\n-21,800,0.1\n", "monitor.csv"))


@pytest.mark.parametrize("content", ["", "\ufeff", "\n"])
def test_an_empty_file_gets_one_line(content, refusal, caplog):
    assert "table.csv has no score table" in refusal(saved(content))
    assert not caplog.records


def test_a_gz_file_is_called_by_its_stem(printed):
    Path("z.csv.gz").write_bytes(gzip.compress(b"game,a\npong,3\n"))
    assert "\na (z) " in printed("z.csv.gz", "mnih2015", "--columns", "z,dqn")


def test_a_gz_file_reads_as_what_is_inside_up_to_the_same_size(refusal):
    Path("pong.csv.gz").write_bytes(gzip.compress(b"frame,eval_return\n1,3\n2,4\n"))
    assert read("pong.csv.gz")[0] == {"pong": {"pong": 4}}
    Path("book.gz").write_bytes(gzip.compress(Path(workbook(Raw=[["game", "A"], ["pong", 1]])).read_bytes()))
    assert read("book.gz")[0] == {"A": {"pong": 1}}
    Path("cut.gz").write_bytes(Path("book.gz").read_bytes()[:-20])
    assert "not a readable .gz" in refusal("cut.gz")
    Path("big.gz").write_bytes(gzip.compress(bytes(50_000_001), 1))
    assert "over 50 MB" in refusal("big.gz")


def test_a_formula_with_no_stored_value_is_refused_where_a_score_belongs(refusal):
    assert "row 3: a formula" in refusal(workbook(Raw=[["game", "A"], ["pong", 1], ["alien", "=2*B2"]]))
    assert "row 2: a formula" in refusal(workbook(Raw=[["game", "A"], ["pong", "=1+1"]]))
    rows = [["game", "A", "A SE"], ["pong", 1, "=B2/3"], ["Mean", "=AVERAGE(B2:B2)"]]
    assert read(workbook(Raw=rows))[0] == {"A": {"pong": 1}}


def test_a_formula_whose_stored_value_is_empty_text_is_no_score():
    source = ZipFile(workbook(Raw=[["game", "A"], ["pong", 1], ["alien", '=""']]))
    with source, ZipFile("saved.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'<c r="B3">', b'<c r="B3" t="str">'))
    assert read("saved.xlsx")[0] == {"A": {"pong": 1}}


def test_a_visible_sheet_is_preferred_to_a_hidden_one():
    book = load_workbook(workbook(Old=[["game", "A"], ["pong", 1]], New=[["game", "A"], ["pong", 2]]))
    book["Old"].sheet_state, book.active = "hidden", 1
    book.save("table.xlsx")
    assert read("table.xlsx")[0] == {"A": {"pong": 2}}
    book["New"].delete_rows(1, 2)
    book.save("table.xlsx")
    table, notes = read("table.xlsx")
    assert table == {"A": {"pong": 1}} and "hidden" in notes


def test_two_unicode_spellings_of_a_name_are_one_agent(scores):
    rows = [["agent", "game", "score"], ["Cram\u00e9r", "pong", 1], ["Crame\u0301r", "alien", 2]]
    for file in (saved("\n".join(",".join(map(str, row)) for row in rows)), workbook(Raw=rows)):
        assert read(file)[0] == {"Cram\u00e9r": {"pong": 1, "alien": 2}}
        assert list(scores(file, "--rename", "Crame\u0301r=A")["agents"]) == ["A"]


def test_an_agents_logs_are_one_column_unless_they_share_a_game(scores, tmp_path):
    for folder, score in (("a/pong", 3), ("a/breakout", 5), ("b/pong", 7)):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "dqn.csv").write_text(f"frame,eval_episode_return\n1000000,{score}\n")
    (agent,) = scores("a/pong/dqn.csv", "a/breakout/dqn.csv")["agents"].values()
    assert {game: cell["score"] for game, cell in agent["scores"].items()} == {"pong": 3, "breakout": 5}
    assert len(scores("a/pong/dqn.csv", "b/pong/dqn.csv")["agents"]) == 2
