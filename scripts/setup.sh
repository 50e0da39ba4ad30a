# shellcheck shell=bash
# Set-up shared by the scripts. Source it from the repository's root.

BUILD_PACKAGES=(
    gcc libc6-dev meson ninja-build pkg-config protobuf-c-compiler scdoc
    libjansson-dev libjpeg-dev libminizip-dev libpng-dev libprotobuf-c-dev libcmocka-dev
    libwebp-dev libyaml-dev opencl-c-headers
)
VENV=${DNN_VENV:-$PWD/.venv}

# Installs those of the named Debian packages that are missing.
need_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system: assuming that you have the equivalents of $*" >&2
        return
    fi
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing Debian packages: ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Fills the virtual environment from a requirements file, unless it has that version already.
need_python() {
    local installed=$VENV/installed-${1//\//-}
    cmp -s "$1" "$installed" && return
    need_packages python3-venv
    echo "Installing the Python packages of $1 in $VENV" >&2
    [[ -x $VENV/bin/pip ]] || python3 -m venv "$VENV"
    "$VENV/bin/pip" install --quiet --disable-pip-version-check -r "$1" >&2
    cp "$1" "$installed"
}

# build FOLDER [MESON OPTION]...
build() {
    need_packages "${BUILD_PACKAGES[@]}"
    echo "Building in $1" >&2
    [[ -f $1/build.ninja ]] || meson setup --buildtype=release "$@" >&2
    ninja --quiet -C "$1" | sed '/^ninja: no work/d' >&2
}

# Prints a command line as if it had been typed, and runs it.
show() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}
