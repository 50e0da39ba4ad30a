# shellcheck shell=bash
# Set-up shared by the scripts. Source it from the repository's root.

# Packages go by the names that Debian and Ubuntu share.
BUILD_PACKAGES=(
    gcc libc6-dev meson ninja-build pkg-config protobuf-c-compiler scdoc
    libjansson-dev libjpeg-dev libminizip-dev libpng-dev libprotobuf-c-dev libcmocka-dev
    libwebp-dev libyaml-dev opencl-c-headers
)
# What Fedora has in their place: a package, or something that one provides.
declare -A FEDORA_NAMES=(
    [gcc]=gcc [libc6-dev]=glibc-devel [meson]=meson [ninja-build]=ninja-build [pkg-config]=pkgconf-pkg-config
    [protobuf-c-compiler]=protobuf-c-compiler [scdoc]=scdoc [libjansson-dev]='pkgconfig(jansson)'
    [libjpeg-dev]='pkgconfig(libjpeg)' [libminizip-dev]='pkgconfig(minizip)' [libpng-dev]='pkgconfig(libpng)'
    [libprotobuf-c-dev]='pkgconfig(libprotobuf-c)' [libcmocka-dev]='pkgconfig(cmocka)'
    [libwebp-dev]='pkgconfig(libwebp)' [libyaml-dev]='pkgconfig(yaml-0.1)' [opencl-c-headers]=opencl-headers
    [python3-venv]=python3
)
VENV=${DNN_VENV:-$PWD/.venv}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_debian_packages() {
    local package missing=()
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing packages: ${missing[*]}" >&2
    as_root apt-get update -qq >&2 &&
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_fedora_packages() {
    local package name missing=() unknown=()
    for package in "$@"; do
        name=${FEDORA_NAMES[$package]:-}
        if [[ -z $name ]]; then
            unknown+=("$package")
        elif ! rpm -q --quiet --whatprovides "$name"; then
            missing+=("$name")
        fi
    done
    ((${#unknown[@]} == 0)) || echo "Assuming that you have the equivalents of Debian's ${unknown[*]}" >&2
    ((${#missing[@]} > 0)) || return 0
    echo "Installing packages: ${missing[*]}" >&2
    as_root dnf install --assumeyes --quiet "${missing[@]}" >&2
}

# Installs those of the named packages that are missing.
need_packages() {
    if command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; then
        need_debian_packages "$@"
    elif command -v dnf >/dev/null; then
        need_fedora_packages "$@"
    else
        echo "Assuming that you have the equivalents of Debian's $*" >&2
    fi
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
