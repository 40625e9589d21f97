# Sourced by the scripts beside it: `environment NAME PIP_ARGUMENT...` makes .venv-NAME and puts it on PATH.
environment() {
    venv="$PWD/.venv-$1"
    shift
    # The folder is part of the stamp, because a virtual environment does not survive a move.
    stamp="$(cksum < pyproject.toml) $venv $*"
    if [ "$(cat "$venv/stamp" 2>/dev/null)" != "$stamp" ]; then
        echo "Setting up $venv" >&2
        "${PYTHON:-python3}" -m venv --clear "$venv"
        "$venv/bin/python" -m pip install --quiet "pip>=25.1"
        "$venv/bin/python" -m pip install --quiet "$@"
        echo "$stamp" > "$venv/stamp"
    fi
    PATH="$venv/bin:$PATH"
}
