from pathlib import Path

import pytest

from distrl.stored.numbers import readings

EXPECTED = {
    "A": {"ms_pacman": 3415.5, "pong": -20.5, "qbert": 1234.0},
    "B": {"ms_pacman": 12.0, "qbert": 5.0},
}


def saved(text, name="table.csv", encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def raw(table):
    return {
        name: {game: found["score"] for game, found in agent["scores"].items()}
        for name, agent in table["agents"].items()
    }


@pytest.mark.parametrize(
    "text",
    [
        "game,A,B\nms_pacman,3415.5,12\npong,-20.5,\nqbert,1234,5\n",
        '\ufeffGame,A,B\r\nMs. Pac-Man,"3,415.5",12\r\nPong,−20.5,\r\nQ*bert,"1,234",5\r\n',
        "game,A,B\nms_pacman,3415.5,12\npong,−20.5,\nqbert,1234,5\n",
        "Spiel;A;B\nMs Pacman;3.415,5;12\nPong;-20,5;–\nQbert;1.234;5\n",
        "game\tA\tB\nMsPacman\t3\u202f415,5\t12\nALE/Pong-v5\t–20,5\nQBert\t1 234\t5",
        "Pong, Qbert, and one more game\n\n,,,\n,game,A,B,\n"
        ",ms_pacman,3'415.5,12,\n,,,\n,pong,-20.5,,\n,qbert,1.234E3,5,\n",
        "Scores by game;;\r;A;B\rms_pacman;3415,5;12\rpong;-20,5;\rqbert;1234;5\r",
        ",A,game,B\n0,3415.5,ms_pacman,12\n1,-20.5,pong,\n2,1234,qbert,5\n",
        "Agent, Game, Seed, Score\nA,ms_pacman,1,3415\nA,ms_pacman,2,3416\nA,pong,1,-20.5\nA,qbert,1,1234\n"
        "B,ms_pacman,1,12\nB,pong,1,\nB,qbert,1,5\n",
        "game,seed,A,B\nms_pacman,1,3415,12\nms_pacman,2,3416,\npong,1,-20.5,\nqbert,1,1234,5\n",
    ],
)
def test_files_as_people_save_them_read_the_same(scores, text):
    assert raw(scores(saved(text))) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encodings_and_spellings(scores, encoding):
    text = "game\tCramér\nMontezuma’s Revenge\t1\nUp and Down\t2\n"
    assert raw(scores(saved(text, encoding=encoding))) == {"Cramér": {"montezuma_revenge": 1, "up_n_down": 2}}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,125", {0.125}),
        ("1234.567", {1234.567}),
        ("1,234", {1234, 1.234}),
        ("1.234.567", {1234567}),
        ("12,34,567.5", {1234567.5}),
        ("1.250E+06", {1_250_000}),
        ("1,250E+06", {1_250_000}),
        ("(19.5)", {-19.5}),
        ("1,23,4", set()),
        ("12 34", set()),
        ("1e999", set()),
        ("1_0", set()),
    ],
)
def test_readings_of_a_number(text, values):
    assert set(readings(text).values()) == values


def test_a_point_is_decimal_in_a_plain_csv(scores):
    assert raw(scores(saved("game,A\npong,1.234\n"))) == {"A": {"pong": 1.234}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("game;A\nalien;7\npong;1,234\n", "row 3: '1,234' is ambiguous"),
        ("game;A\npong;1.234\n", "row 2: '1.234' is ambiguous"),
        ("game;A\nalien;1,5\nqbert;1.5\npong;1,234\n", "row 4: '1,234' is ambiguous"),
        ("Title\n\ngame,A\npnog,1\nalien,2\n", "row 4: unknown game 'pnog'. Did you mean pong"),
        (",A\npnog,1\nalien,2\n", "row 2: unknown game 'pnog'"),
        ("game,A\npnog,1\n", "row 2: unknown game"),
        ("game,A\nQ*bert,1\nqbert,2\n", "row 3: qbert for A is repeated from row 2"),
        ("agent,game,seed,score\nA,pong,1,1\nA,pong,1,2\n", "row 3: pong for A, seed 1, is repeated"),
        ("game,A\npong,good\nalien,1\n", "row 2: 'good' is not a number"),
        ("game,A\npong,nan\n", "row 2: 'nan' is not a number"),
        ("game,A\npong,95%\n", "row 2: '95%' is not a number"),
        ("game,A\nalien,3,415\n", "row 2: it has more cells than the header"),
        ("game,A,\nalien,3,415\n", "row 2: it has more cells than the header"),
        ("game,A\npong,1\n,2\n", "row 3: it has a score but no game"),
        ("game,A,A\npong,1,2\n", "row 1: two columns are headed 'A'"),
        ("agent,game,points\nA,pong,1\n", "must be headed `score`"),
        ("agent,game,score,protocol\nA,pong,1,paper\nA,alien,1,sticky\n", "row 3: A has another protocol"),
        ("frame,eval_episode_return\n0,1\n", "names no game"),
        ("game,A\n", "no scores"),
        ("", "no score table"),
        ("pong,1\nalien,2\n", "no score table"),
    ],
)
def test_bad_files_get_a_message_with_the_row(refusal, text, message):
    assert message in refusal(saved(text))


def test_a_file_over_50_mb_is_refused(refusal):
    with Path("huge.csv").open("wb") as file:
        file.truncate(50_000_001)
    assert "over 50 MB" in refusal("huge.csv")


def test_dqn_zoo_results_follow_the_rule(scores, warned):
    name = saved(
        "environment_name,seed,iteration,frame,eval_episode_return,train_episode_return\n"
        "pong,1,0,0,nan,nan\npong,1,1,1000000,10.0,1\npong,1,2,2000000,4.0,1\npong,2,1,1000000,2.0,1\n",
        "c51.csv",
    )
    assert raw(scores(name)) == {"c51": {"pong": 6}}
    table = scores(name, "--rule", "final")
    assert raw(table) == {"c51": {"pong": 3}}
    assert warned(name, "unfinished", "1 run", "c51", "pong", "seed 2")


def test_a_single_dqn_zoo_run_takes_its_game_from_its_path(scores):
    name = saved("iteration,frame,eval_episode_return\n0,0,1.5\n1,1000000,30.0\n", "breakout/iqn.csv")
    assert raw(scores(name)) == {"iqn": {"breakout": 30}}


def test_a_column_named_after_the_rule_is_the_score(scores):
    name = saved("agent,game,seed,best,final\nA,pong,1,9,4\n")
    assert raw(scores(name, "--rule", "final")) == {"A": {"pong": 4}}
    assert scores(name)["agents"]["A"]["rule"] == "best evaluation"


def test_an_unstated_protocol_is_flagged_beside_a_paper(scores):
    table = scores(saved("game,ER-DQN\npong,1\n"), "--against", "rowland2019")
    assert [each["against"] for each in table["comparisons"]] == ["er_dqn (rowland2019)"]
    assert all(fact in table["warnings"][0] for fact in ("not state", "protocol", "frames", "rule", "ER-DQN"))


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        ("agent,game,seed,score,lr\nA,pong,1,3,0.1\n", "lr"),
        ("#,Game,A,A (std)\n1,pong,3,2\n", "A (std)"),
        ("game,A,Std\npong,3,2\n", "Std"),
    ],
)
def test_columns_that_are_not_scores_are_named_and_not_scored(text, ignored, scores):
    table = scores(saved(text))
    assert raw(table) == {"A": {"pong": 3}}
    assert any("leave out" in warning and ignored in warning for warning in table["warnings"])


def test_curves_under_the_wrong_heading_get_the_right_one(refusal):
    assert "eval_return" in refusal(saved("agent,game,seed,frames,score\nA,pong,1,10,3\nA,pong,1,20,4\n"))
