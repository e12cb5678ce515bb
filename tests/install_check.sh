#!/usr/bin/env bash
# Installs the last commit into fresh environments and runs the demo there.
set -euo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "$checkout" "$work/clone"
.venv/bin/python -m build --outdir "$work/dist" "$work/clone" >/dev/null
rm -rf "$work/clone"
cd "$work"
for source in dist/*.whl "git+file://$checkout"; do
    rm -rf venv
    "${PYTHON:-python3}" -m venv venv
    venv/bin/pip install --quiet "$source"
    venv/bin/makoflow demo >timelines
    grep --quiet frist_missed timelines
    echo "the demo runs when installed from $source"
done
