# shellcheck shell=bash
# PostgreSQL installations. The cache holds a pristine one of each version, which is compiled
# against, and a copy for each checkout, which the extension is installed into.

SUPPORTED_VERSIONS=(14 15 16 17 18)

# The version that the distribution's "postgresql" package stands for, or the newest supported.
default_version() {
  local version newest=${SUPPORTED_VERSIONS[-1]}
  if [[ ! -s $CACHE/default-version ]]; then
    apt_update
    apt-cache depends postgresql | sed -n 's/.*: postgresql-\([0-9]*\)$/\1/p' >"$CACHE/default-version"
  fi
  read -r version <"$CACHE/default-version" || die "apt knows no package \"postgresql\""
  echo $((version < newest ? version : newest))
}

check_version() {
  [[ " ${SUPPORTED_VERSIONS[*]} " == *" $1 "* ]] ||
    die "PostgreSQL \"$1\" is not supported; choose from ${SUPPORTED_VERSIONS[*]}"
}

# pg_config_in DIRECTORY VERSION: Debian's layout or conda-forge's.
pg_config_in() {
  if [[ -d $1/usr ]]; then echo "$1/usr/lib/postgresql/$2/bin/pg_config"; else echo "$1/bin/pg_config"; fi
}

pristine_pg_config() { pg_config_in "$CACHE/postgresql-$1" "$1"; }

fetch_postgres() {
  local version=$1 directory=$2
  apt_update
  if apt_has "postgresql-server-dev-$version"; then
    need_libraries_of "postgresql-$version" "postgresql-client-$version"
    unpack_packages postgresql-{,client-,server-dev-}"$version" libpq-dev libpq5 "$directory"
  elif command -v micromamba >/dev/null; then
    quietly micromamba create --yes --prefix "$directory" --channel conda-forge "postgresql=$version"
  else
    die "apt has no PostgreSQL $version: add the PostgreSQL project's apt repository," \
      "or put micromamba on PATH to take it from conda-forge"
  fi
}

# need_postgres VERSION: that version, and what it takes to build the extension and start servers.
need_postgres() {
  check_version "$1"
  need_packages g++ make ccache libkrb5-dev libssl-dev libicu-dev tzdata python3-psycopg
  cached "postgresql-$1" fetch_postgres "$1"
}

# copy_postgres VERSION DIRECTORY: hard links, so that a copy costs neither time nor space.
copy_postgres() {
  mkdir -p "$(dirname "$2")"
  cp -al "$CACHE/postgresql-$1" "$2"
}

# install_extension VERSION [VARIANT [COMPILER FLAGS]]: builds the extension, installs it into this
# checkout's copy of PostgreSQL, and exports that copy as PG_CONFIG.
install_extension() {
  local version=$1 name=pg$1${2:+-$2} flags=${3:-} copy
  copy=checkouts/$(pwd -P | md5sum | cut -c1-12)-$name
  need_postgres "$version"
  mkdir -p "$CACHE/checkouts"
  cached "$copy" copy_postgres "$version"
  PG_CONFIG=$(pg_config_in "$CACHE/$copy" "$version")
  export PG_CONFIG
  # Unpacked client programs may need a newer libpq than the machine has.
  export LD_LIBRARY_PATH=$CACHE/$copy/usr/lib/$HOSTTYPE-linux-gnu
  say "Building for PostgreSQL $version"
  # The pristine headers have one path for all checkouts, which lets them share ccache's results.
  make -s BUILD="build/$name" COPT="${COPT:-} $flags" PG_CONFIG="$(pristine_pg_config "$version")"
  make -s BUILD="build/$name" install
}

# Adds pgTAP, which is plain SQL and runs on any version, to the installation of PG_CONFIG.
install_pgtap() {
  cached pgtap unpack_packages "postgresql-$(default_version)-pgtap"
  cp -Lu "$CACHE"/pgtap/usr/share/postgresql/*/extension/pgtap* "$("$PG_CONFIG" --sharedir)/extension"
}
