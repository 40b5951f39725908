"""The Atari games, the ways people spell them, the usual subsets, and Gymnasium's ids."""

import re

from distrl.errors import DistrlError, unknown_name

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

# The emulator's other games have no human scores.
_OTHER_GAMES = (
    "adventure", "air_raid", "atlantis2", "backgammon", "basic_math", "blackjack", "carnival", "casino",
    "crossbow", "darkchambers", "donkey_kong", "earthworld", "elevator_action", "entombed", "et",
    "flag_capture", "frogger", "galaxian", "hangman", "haunted_house", "human_cannonball", "journey_escape",
    "kaboom", "keystone_kapers", "king_kong", "klax", "koolaid", "laser_gates", "lost_luggage",
    "mario_bros", "miniature_golf", "mr_do", "othello", "pacman", "pitfall2", "pooyan", "sir_lancelot",
    "space_war", "superman", "tetris", "tic_tac_toe_3d", "trondead", "turmoil", "video_checkers",
    "video_chess", "video_cube", "word_zapper",
)  # fmt: skip
_TWO_PLAYER_GAMES = ("combat", "joust", "maze_craze", "warlords")

ATARI_GAMES = tuple(sorted(ATARI_57 + _OTHER_GAMES))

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

_CONTROL_IDS = ("Acrobot-v1", "CartPole-v1", "MountainCar-v0")
_MINATAR_GAMES = ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")
USUAL_GYMNASIUM_IDS = (*_CONTROL_IDS, *(f"MinAtar/{game}-v1" for game in _MINATAR_GAMES))

_ATARI_ID_PARTS = re.compile(r"^(ale_py:)?(ale/)?|(noframeskip|deterministic)?-v\d+$")
_MODULE_AND_ID = re.compile(r"(?!ale_py:)([A-Za-z_][\w.]*):[\w/.-]+")
# Outside the 57, only these have Atari ids such as Pooyan-v4. Blackjack-v1 is no Atari game.
_HAVE_BARE_IDS = (
    *ATARI_57,
    "adventure",
    "air_raid",
    "carnival",
    "elevator_action",
    "journey_escape",
    "pooyan",
)


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _ATARI_ID_PARTS.sub("", name.strip().lower()))


_SPELLINGS = {_letters(game): game for game in ATARI_GAMES + _TWO_PLAYER_GAMES} | {
    "jamesbond007": "jamesbond",
    "montezumasrevenge": "montezuma_revenge",
    "upanddown": "up_n_down",
}
_CONTROL = {_letters(name): name for name in _CONTROL_IDS}


def find_game(name: str) -> str | None:
    """Returns the Atari game that `name` spells, such as "Ms. Pac-Man" or "ALE/MsPacman-v5", or None."""
    return None if is_gymnasium_id(name) else _SPELLINGS.get(_letters(name))


def canonical_game(name: str) -> str:
    """Returns the Atari game that `name` spells, and raises if there is none that one player can play."""
    game = find_game(name)
    if game is None and (control := _CONTROL.get(_letters(name))):
        raise DistrlError(f"unknown game {name!r}. Did you mean {control}?")
    if game is None:
        raise unknown_name("game", name, ATARI_GAMES)
    if game in _TWO_PLAYER_GAMES:
        raise DistrlError(f"{game} needs two players, and the emulator has controls for one")
    return game


def is_gymnasium_id(name: str) -> bool:
    """Tells if `name` stands for a Gymnasium environment such as CartPole-v1, and not an Atari game."""
    if module_of(name):
        return True
    is_atari = re.search(r"^ale/|noframeskip|deterministic", name.lower())
    has_version = re.fullmatch(r"[\w/.-]+-v\d+", name)
    return bool(has_version) and not is_atari and _SPELLINGS.get(_letters(name)) not in _HAVE_BARE_IDS


def module_of(game: str) -> str | None:
    """Returns the module of a `module:Id`. Importing it registers the environment and runs a user's code."""
    return match[1] if (match := _MODULE_AND_ID.fullmatch(game)) else None


def may_be_read_otherwise(game: str) -> bool:
    """Tells if run format 3 may have changed how the game's observations are read: only its space can say."""
    return is_gymnasium_id(game) and game not in USUAL_GYMNASIUM_IDS


def usual_preset(game: str) -> str | None:
    """Returns a game's default preset, or None for an Atari game, where the agent's file chooses."""
    if not is_gymnasium_id(game):
        return None
    return "minatar" if game.startswith("MinAtar/") else "control"


def sticky_actions_of(name: str) -> float | None:
    """Returns the sticky-action probability that an id such as ALE/Pong-v5 implies, or None for a name."""
    version = re.search(r"(?i)-v([045])$", name.strip())
    if version is None or find_game(name) is None:
        return None
    return 0.0 if version[1] == "4" else 0.25
