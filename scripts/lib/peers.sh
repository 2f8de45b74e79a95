# shellcheck shell=bash
# The programs that the extension works beside. Each ends up on PATH, through $CACHE/bin.

# build_pgbouncer SUITE DIRECTORY
build_pgbouncer() {
  need_packages gcc make dpkg-dev pkg-config libevent-dev libssl-dev python3
  unpack_source pgbouncer "$1" "$2"
  (cd "$2/source" && quietly ./configure --without-cares && quietly make pgbouncer)
}

# need_pgbouncer old|new: "old" predates track_extra_parameters and prepared statements (1.18 on
# Debian), and "new" has both on by default (1.24 on Debian).
need_pgbouncer() {
  local -A suites=([debian old]=bookworm [debian new]=trixie [ubuntu old]=jammy [ubuntu new]=resolute)
  local suite=${suites[$(os_release ID) $1]:-}
  [[ $suite ]] || die "PgBouncer is built from Debian's or Ubuntu's sources, and this is neither"
  cached "pgbouncer-$1" build_pgbouncer "$suite"
  link_program "$CACHE/pgbouncer-$1/source/pgbouncer" "pgbouncer-$1"
}

link_program() { [[ -e $CACHE/bin/$2 ]] || ln -sf "$1" "$CACHE/bin/$2"; }

unpack_prometheus() {
  local packages=(prometheus prometheus-sql-exporter)
  apt_update
  if apt_has promtool; then packages+=(promtool); fi # a package of its own in later releases
  unpack_packages "${packages[@]}" "$1"
}

need_peers() {
  local program
  need_packages python3-asyncpg default-jdk-headless libpostgresql-jdbc-java libhikaricp-java
  need_pgbouncer old
  need_pgbouncer new
  cached prometheus unpack_prometheus
  for program in prometheus promtool prometheus-sql-exporter; do
    link_program "$CACHE/prometheus/usr/bin/$program" "$program"
  done
}
