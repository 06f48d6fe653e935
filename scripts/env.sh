# Sourced by the other scripts: `ensure_environment EXTRAS` makes .venv hold lecsum with those extras, using uv.
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${LECSUM_VENV:-$root/.venv}

find_python() {
    for name in ${PYTHON:-} python3 python3.11 python3.12 python3.13 python3.14 python; do
        "$name" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null && echo "$name" && return
    done
    echo "lecsum needs Python 3.11 to 3.14 on the PATH, or named by \$PYTHON" >&2
    return 2
}

ensure_environment() {
    stamp=$venv/installed-${1:-base}
    wanted="$root $(cksum < "$root/pyproject.toml")"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing lecsum into $venv, once" >&2
    python=$(find_python)
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$python" -m venv "$venv" >&2
    [ -x "$venv/bin/uv" ] || "$venv/bin/python" -m pip install -qq --disable-pip-version-check "uv>=0.8" >&2
    # Where Python may not cache bytecode as it goes, every start would compile torch anew.
    "$venv/bin/uv" pip install --quiet ${PYTHONDONTWRITEBYTECODE:+--compile-bytecode} --python "$venv/bin/python" \
        --editable "$root${1:+[$1]}" >&2
    echo "$wanted" > "$stamp"
}
