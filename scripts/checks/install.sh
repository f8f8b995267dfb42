#!/usr/bin/env bash
# Use an installed survlab from an empty folder outside the checkout, as a new user would.
#
#     uv build && uv venv /some/env && uv pip install --python /some/env 'dist/<wheel>[tune]'
#     scripts/checks/install.sh /some/env
set -euo pipefail
export PATH="$(cd "$1" && pwd)/bin:$PATH" OMP_NUM_THREADS=1
docs="$(cd "$(dirname "$0")/../../docs" && pwd)"
cd "$(mktemp -d)"

blocks() { awk -v kind="$2" '/^```/ { inside = ($0 == "```" kind); next } inside' "$docs/$1.md"; }

survlab train -m model=deephit interp=km 'anchors=range(2,11)'
blocks tutorial sh | bash -e
blocks tutorial python | python -
blocks auto sh | grep -v '^pip ' | bash -e

# The user's own model, interpolator and config folder
mkdir -p my_conf/model my_conf/interp
{ blocks extending python; blocks extending yaml; } | awk '/^# my_/ { file = $2 } { print > file }'
python -c 'from survlab.data.synthetic import Synthetic; Synthetic().frame().to_csv("new.csv")'
blocks extending sh | bash -e
survlab report out=runs
echo "All of it works, in $PWD"
