# shellcheck shell=bash
# Installs what ./bootstrap needs. This is sourced at the top of the source tree.

: "${MEMGC_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/memgc}"
export MEMGC_CACHE

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}' "$1" 2>/dev/null) == ii* ]]
}

# install_packages JOB: those that packages.txt lists for the job, and for every build.
install_packages() {
    local wanted missing=() package apt log
    mapfile -t wanted < <(awk -v job="$1" '$1 == "build" || $1 == job {
        for (i = 2; i <= NF; i++) if (!seen[$i]++) print $i }' build-aux/packages.txt)
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so nothing is installed. There, the packages are: ${wanted[*]}"
        return
    fi
    for package in "${wanted[@]}"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing with apt-get: ${missing[*]}"
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600)
    if ((EUID != 0)); then
        command -v sudo >/dev/null || { echo "That needs root, and sudo is missing." >&2 && exit 1; }
        apt=(sudo "${apt[@]}")
    fi
    "${apt[@]}" -qq update || echo "The package lists could not all be updated."
    log=$("${apt[@]}" install -y --no-install-recommends "${missing[@]}" 2>&1) ||
        { echo "$log" >&2 && exit 1; }
}

# Debian has one version of OCaml. This gets the others, and names them in OCAML_PREFIXES.
install_ocaml() {
    local version prefix
    [[ ! -v OCAML_PREFIXES ]] || return 0
    export OCAML_PREFIXES=
    for version in 4.14 5.3; do
        prefix=$MEMGC_CACHE/ocaml-$version
        if [[ ! -x $prefix/bin/ocamlopt ]] && command -v micromamba >/dev/null; then
            echo "Installing OCaml $version from conda-forge in $prefix"
            micromamba create --quiet --yes --prefix "$prefix" --override-channels \
                --channel conda-forge "ocaml=$version" >/dev/null || true
        fi
        if [[ -x $prefix/bin/ocamlopt ]]; then
            OCAML_PREFIXES+=${OCAML_PREFIXES:+:}$prefix
        else
            echo "OCaml $version comes from conda-forge through micromamba, and is left out."
        fi
    done
}

# unpack_arm64 FOLDER PACKAGE...: without adding an architecture to the system's own apt.
unpack_arm64() (
    folder=$1
    shift
    [[ ! -e $folder/complete ]] || exit 0
    mkdir -p "$folder"/apt/{lists/partial,cache}
    cd "$folder" || exit
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt/cache"
        -o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update && "${apt[@]}" download "$@" || exit
    for archive in *.deb; do
        dpkg --extract "$archive" . || exit
    done
    rm -r apt ./*.deb
    touch complete
)
