#!/usr/bin/env bash
# Writes the types of the server's actions to src/actions.d.ts, from the debug binary.
set -euo pipefail
cd "$(dirname "$0")/../.."

binary=${CARGO_TARGET_DIR:-target}/debug/switchboard
[ -x "$binary" ] || { echo "The console's types come from the server: run \`cargo build\` first." >&2; exit 1; }
workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
env -i "$binary" types --served --dir "$workspace" >web/console/src/actions.d.ts
