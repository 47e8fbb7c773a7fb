# shellcheck shell=bash
# Sourced by the other scripts: finds what they need, and installs what is missing.

# Packages put servers in folders that an ordinary user's PATH lacks.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/libexec:${CARGO_HOME:-$HOME/.cargo}/bin

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Whether any of the named programs is installed.
have() {
    local program
    for program; do
        if command -v "$program" >/dev/null; then return 0; fi
    done
    return 1
}

as_root() {
    if [[ $EUID == 0 ]]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root, and sudo is missing. As root, run: $*"
    fi
}

need_rust() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    if ! have cargo || ! found=$(rustc --version | cut -d ' ' -f 2); then
        die "Levee is built with Rust $wanted or later. Install it from https://rustup.rs"
    fi
    if [[ $(printf '%s\n' "$wanted" "$found" | sort -V | sed -n 1p) != "$wanted" ]]; then
        die "Rust $found is too old: Levee needs $wanted. Run 'rustup update', or see https://rustup.rs"
    fi
}

# Prints the package in which a package manager keeps a program.
package_for() {
    case $1:$2 in
        apt-get:cc | apt-get:c++) echo build-essential ;;
        apt-get:redis-server) echo redis-server ;;
        apt-get:redis-cli) echo redis-tools ;;
        *:promtool) echo prometheus ;;
        brew:mariadbd) echo mariadb ;;
        dnf:shellcheck) echo ShellCheck ;;
        dnf:c++) echo gcc-c++ ;;
        *:cc | *:c++) echo gcc ;;
        *:redis-*) echo redis ;;
        *:mariadbd) echo mariadb-server ;;
        *) echo "$2" ;;
    esac
}

apt_install() {
    # Debian starts a server as soon as it is installed, unless this hook refuses.
    local hook=/usr/sbin/policy-rc.d
    as_root apt-get update -qq || say "Some package lists could not be refreshed"
    (
        if [[ ! -e $hook ]]; then
            trap 'as_root rm -f "$hook"' EXIT
            printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$hook"
        fi
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@"
    )
    say "No system service was started. To keep one from starting at boot: systemctl disable NAME"
}

# Installs those of the named programs that are missing.
need() {
    local manager program missing=() packages=()
    for program; do
        have "$program" || missing+=("$program")
    done
    if [[ ${#missing[@]} == 0 ]]; then return; fi

    for manager in apt-get dnf brew ''; do
        if have "$manager"; then break; fi
    done
    [[ $manager ]] || die "install these with your package manager, then try again: ${missing[*]}"
    for program in "${missing[@]}"; do
        packages+=("$(package_for "$manager" "$program")")
    done
    say "Missing: ${missing[*]}. Installing with $manager: ${packages[*]}"
    case $manager in
        apt-get) apt_install "${packages[@]}" ;;
        dnf) as_root dnf install -y "${packages[@]}" ;;
        brew) brew install "${packages[@]}" ;;
    esac
}

# Rust, a Redis and a database for the sandbox, and the programs named.
need_sandbox() {
    local programs=("$@")
    need_rust
    [[ ${LEVEE_REDIS_SERVER:-} ]] || have valkey-server || programs+=(redis-server)
    [[ ${LEVEE_MYSQL_SERVER:-} ]] || have mysqld || programs+=(mariadbd)
    need "${programs[@]}"
}
