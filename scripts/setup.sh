#!/usr/bin/env bash
# Makes .venv if need be, and installs the checkout in it whenever pyproject.toml has changed.
# Usage: scripts/setup.sh [EXTRAS], for example scripts/setup.sh dev
set -euo pipefail
cd "$(dirname "$0")/.."

extras=${1:-}
stamp=.venv/installed${extras:+-$extras}
[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
if ! cmp -s pyproject.toml "$stamp"; then
    echo "Installing distrl in $PWD/.venv. The first time can take minutes, as PyTorch is a few gigabytes." >&2
    .venv/bin/python -m pip install --quiet --editable ".${extras:+[$extras]}" >&2
    cp pyproject.toml "$stamp"
fi
