"""The 57 Atari games, the ways people spell them, and the usual subsets."""

import re
from collections.abc import Iterable

from distrl.errors import DistrlError, notice, unknown_name

ATARI_57 = (
    "alien", "amidar", "assault", "asterix", "asteroids", "atlantis", "bank_heist", "battle_zone",
    "beam_rider", "berzerk", "bowling", "boxing", "breakout", "centipede", "chopper_command",
    "crazy_climber", "defender", "demon_attack", "double_dunk", "enduro", "fishing_derby", "freeway",
    "frostbite", "gopher", "gravitar", "hero", "ice_hockey", "jamesbond", "kangaroo", "krull",
    "kung_fu_master", "montezuma_revenge", "ms_pacman", "name_this_game", "phoenix", "pitfall", "pong",
    "private_eye", "qbert", "riverraid", "road_runner", "robotank", "seaquest", "skiing", "solaris",
    "space_invaders", "star_gunner", "surround", "tennis", "time_pilot", "tutankham", "up_n_down",
    "venture", "video_pinball", "wizard_of_wor", "yars_revenge", "zaxxon",
)  # fmt: skip

ATARI_26 = (
    "alien", "amidar", "assault", "asterix", "bank_heist", "battle_zone", "boxing", "breakout",
    "chopper_command", "crazy_climber", "demon_attack", "freeway", "frostbite", "gopher", "hero",
    "jamesbond", "kangaroo", "krull", "kung_fu_master", "ms_pacman", "pong", "private_eye", "qbert",
    "road_runner", "seaquest", "up_n_down",
)  # fmt: skip

ATARI_5 = ("battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert")

# The emulator's other games, which some papers report. They have no human scores.
_OTHER_GAMES = (
    "adventure", "air_raid", "atlantis2", "backgammon", "basic_math", "blackjack", "carnival", "casino",
    "combat", "crossbow", "darkchambers", "donkey_kong", "earthworld", "elevator_action", "entombed", "et",
    "flag_capture", "frogger", "galaxian", "hangman", "haunted_house", "human_cannonball", "journey_escape",
    "joust", "kaboom", "keystone_kapers", "king_kong", "klax", "koolaid", "laser_gates", "lost_luggage",
    "mario_bros", "maze_craze", "miniature_golf", "mr_do", "othello", "pacman", "pitfall2", "pooyan",
    "sir_lancelot", "space_war", "superman", "tetris", "tic_tac_toe_3d", "trondead", "turmoil",
    "video_checkers", "video_chess", "video_cube", "warlords", "word_zapper",
)  # fmt: skip

GAME_SETS = {
    "atari57": ATARI_57,
    "atari26": ATARI_26,
    # Aitchison et al. 2022 chose these to predict the median of the 57, and those ending in _val to tune on.
    "atari10": tuple(sorted((*ATARI_5, "amidar", "bowling", "frostbite", "kung_fu_master", "riverraid"))),
    "atari5": ATARI_5,
    "atari3": ("battle_zone", "name_this_game", "phoenix"),
    "atari1": ("name_this_game",),
    "atari5_val": ("assault", "bank_heist", "ms_pacman", "video_pinball", "yars_revenge"),
    "atari3_val": ("assault", "ms_pacman", "yars_revenge"),
    "atari1_val": ("assault",),
}

_ENVIRONMENT_ID_PARTS = re.compile(r"^ale/|(noframeskip|deterministic)?-v\d+$")


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _ENVIRONMENT_ID_PARTS.sub("", name.strip().lower()))


_SPELLINGS = {_letters(game): game for game in ATARI_57} | {
    "jamesbond007": "jamesbond",
    "montezumasrevenge": "montezuma_revenge",
    "upanddown": "up_n_down",
}
_OTHER_SPELLINGS = {_letters(game): game for game in _OTHER_GAMES}
_CONTROL = {_letters(name): name for name in ("Acrobot-v1", "CartPole-v1", "MountainCar-v0")}


def find_game(name: str) -> str | None:
    """The game that `name` spells ("Ms. Pac-Man", "ALE/MsPacman-v5", ...), if it is one of the 57."""
    return _SPELLINGS.get(_letters(name))


def find_other_game(name: str) -> str | None:
    """As `find_game`, for the Atari games outside the 57."""
    return _OTHER_SPELLINGS.get(_letters(name))


def canonical_game(name: str) -> str:
    """As `find_game`, but an unknown name is an error that offers the nearest games."""
    game = find_game(name)
    if game is None and (control := _CONTROL.get(_letters(name))):
        raise DistrlError(f"unknown game {name!r}. Did you mean {control}?")
    if game is None:
        raise unknown_name("game", name, ATARI_57)
    return game


def is_gymnasium_id(name: str) -> bool:
    """Whether `name` stands for a Gymnasium environment such as CartPole-v1, not an Atari game."""
    looks_like_atari = re.search(r"^ale/|noframeskip|deterministic", name.lower())
    return bool(re.fullmatch(r"[\w/.-]+-v\d+", name)) and not looks_like_atari and find_game(name) is None


def note_missing_sticky_actions(spellings: Iterable[str]) -> None:
    """For games that will be played without sticky actions, as the user spelt them."""
    atari = (name.strip() for name in spellings if find_game(name))
    if name := next((name for name in atari if name.lower().endswith(("-v0", "-v5"))), None):
        notice(
            f"in Gymnasium {name} has sticky actions. Here it only names the game, which is played without "
            "them: preset=sticky turns them on"
        )
