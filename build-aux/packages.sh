# shellcheck shell=bash
# Installs what ./bootstrap needs. This is sourced at the top of the source tree.

: "${MEMGC_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/memgc}"
export MEMGC_CACHE

# cached COMPILER: the command that runs it, through ccache if that is installed.
cached() {
    command -v ccache >/dev/null && echo "ccache $1" || echo "$1"
}

installed_packages() {
    dpkg-query --show --showformat='${db:Status-Abbrev} ${Package}\n' | awk '/^.i/ { print $NF }'
}

# install_packages JOB: those that packages.txt lists for the job, and for every build.
install_packages() {
    local wanted missing apt log
    mapfile -t wanted < <(awk -v job="$1" '$1 == "build" || $1 == job {
        for (i = 2; i <= NF; i++) if (!seen[$i]++) print $i }' build-aux/packages.txt)
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so nothing is installed. There, the packages are: ${wanted[*]}"
        return
    fi
    mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -Fxv -f <(installed_packages))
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

# install_from_conda_forge NAME PREFIX/bin/PROGRAM PACKAGE...: fails if the program is not there then.
# For a program that is not in bin/, set `conda_prefix`.
install_from_conda_forge() {
    local name=$1 program=$2 prefix=${conda_prefix:-${2%/bin/*}}
    shift 2
    if [[ ! -x $program ]] && command -v micromamba >/dev/null; then
        echo "Installing $name from conda-forge in $prefix"
        micromamba create --quiet --yes --prefix "$prefix" --override-channels \
            --channel conda-forge "$@" >/dev/null || true
    fi
    [[ -x $program ]] && return
    echo "$name comes from conda-forge through micromamba, and is left out."
    return 1
}

# Debian has one version of OCaml. This gets the others, and names them in OCAML_PREFIXES.
install_ocaml() {
    local version prefix
    [[ ! -v OCAML_PREFIXES ]] || return 0
    export OCAML_PREFIXES=
    for version in 4.14 5.3; do
        prefix=$MEMGC_CACHE/ocaml-$version
        if install_from_conda_forge "OCaml $version" "$prefix/bin/ocamlopt" "ocaml=$version"; then
            OCAML_PREFIXES+=${OCAML_PREFIXES:+:}$prefix
        fi
    done
}

# The same for Python, in PYTHON_PREFIXES. The benchmarks' peer, memray, and PyInstaller come
# with 3.13.
install_python() {
    local version prefix packages program
    [[ ! -v PYTHON_PREFIXES ]] || return 0
    export PYTHON_PREFIXES=
    for version in 3.12 3.13 3.14 3.15; do
        prefix=$MEMGC_CACHE/python-$version packages=("python=$version") program=python
        [[ $version != 3.13 ]] || packages+=(memray pyinstaller) program=pyinstaller
        install_from_conda_forge "Python $version" "$prefix/bin/$program" "${packages[@]}" &&
            PYTHON_PREFIXES+=${PYTHON_PREFIXES:+:}$prefix
    done
    return 0
}

# unpack_packages FOLDER PACKAGES APT-OPTION...: with lists of its own, so the system's apt is left
# as it is.
unpack_packages() (
    folder=$1
    read -ra packages <<<"$2"
    mkdir -p "$folder"/apt/{lists/partial,cache}
    cd "$folder" || exit
    apt=(apt-get -qq "${@:3}" -o Acquire::Languages=none
        -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt/cache"
        -o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update && "${apt[@]}" download "${packages[@]}" || exit
    for archive in *.deb; do
        dpkg --extract "$archive" . || exit
    done
    rm -r apt ./*.deb
    touch complete
)

# unpack_arm64 FOLDER PACKAGE...
unpack_arm64() {
    [[ -e $1/complete ]] ||
        unpack_packages "$1" "${*:2}" -o APT::Architecture=arm64 -o APT::Architectures=arm64
}

# The mirror from which this system gets its own release.
debian_mirror() {
    local release
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p
}

# Unpacks the glibc of Debian testing, and names the folder of its libraries in NEW_GLIBC.
install_new_glibc() {
    local folder=$MEMGC_CACHE/glibc-testing
    [[ ! -v NEW_GLIBC ]] || return 0
    export NEW_GLIBC=
    if [[ ! -e $folder/complete ]] && command -v apt-get >/dev/null; then
        echo "Unpacking the glibc of Debian testing in $folder"
        mkdir -p "$folder/apt"
        echo "deb $(debian_mirror) testing main" >"$folder/apt/sources.list"
        unpack_packages "$folder" libc6 -o "Dir::Etc::SourceList=$folder/apt/sources.list" \
            -o Dir::Etc::SourceParts=/dev/null || true
    fi
    if [[ -e $folder/complete ]]; then
        NEW_GLIBC=$folder/usr/lib/$(uname -m)-linux-gnu
    else
        echo "The glibc of Debian testing is left out."
    fi
}

# Debian has no glibc from before 2.35. This gets 2.17, and names its root in OLD_GLIBC.
install_old_glibc() {
    local prefix=$MEMGC_CACHE/glibc-2.17
    local root=$prefix/x86_64-conda-linux-gnu/sysroot
    [[ ! -v OLD_GLIBC ]] || return 0
    export OLD_GLIBC=
    [[ $(uname -m) == x86_64 ]] || return 0
    if conda_prefix=$prefix install_from_conda_forge 'glibc 2.17' "$root/lib64/ld-2.17.so" \
        sysroot_linux-64=2.17; then
        OLD_GLIBC=$root
    fi
}
