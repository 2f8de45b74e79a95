# shellcheck shell=bash
# Debian packages. Libraries and compilers are installed. Servers are only unpacked into the cache,
# because installing one would create, upgrade or restart a service.

apt_as_root() {
  local command=(env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    apt-get -y -o DPkg::Lock::Timeout=300 --no-install-recommends --no-remove "$@")
  ((EUID == 0)) || command=(sudo "${command[@]}")
  quietly "${command[@]}"
}

# Refreshes the package lists, unless a script did within the hour.
apt_update() {
  command -v apt-get >/dev/null || die "these scripts need Debian or Ubuntu"
  [[ -z $(find "$CACHE" -maxdepth 1 -name apt-updated -mmin -60) ]] || return 0
  # One unreachable third-party source fails the update; a package that is needed fails later.
  (apt_as_root update) || say "Going on with the package lists at hand"
  touch "$CACHE/apt-updated"
}

# need_packages PACKAGE...: installs those that are missing.
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) =~ ^installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  apt_update
  apt_as_root install "${missing[@]}"
}

apt_has() { [[ $(LC_ALL=C apt-cache policy "^$1\$") =~ Candidate:\ [0-9] ]]; }

# unpack_packages PACKAGE... DIRECTORY
unpack_packages() {
  local directory=${*: -1} archive
  apt_update
  mkdir -p "$directory"
  (cd "$directory" && quietly apt-get download "${@:1:$#-1}")
  for archive in "$directory"/*.deb; do
    dpkg-deb --extract "$archive" "$directory"
    rm "$archive"
  done
}

# need_libraries_of PACKAGE...: installs the shared libraries that unpacked packages link to.
need_libraries_of() {
  local libraries
  mapfile -t libraries < <(LC_ALL=C apt-cache depends "$@" | awk '/Depends: lib/ { print $2 }')
  need_packages "${libraries[@]}"
}

# unpack_source PACKAGE SUITE DIRECTORY: the source that another release of the distribution has,
# from the machine's own mirror and without touching the machine's apt state.
unpack_source() {
  local package=$1 suite=$2 directory=$3 mirror
  mirror=$(distribution_mirror)
  mkdir -p "$directory"/apt/lists/partial
  echo "deb-src [signed-by=/usr/share/keyrings/$(os_release ID)-archive-keyring.gpg]" \
    "$mirror $suite $(distribution_components)" >"$directory/apt/sources.list"
  local apt=(apt-get -o "Dir::Etc::SourceList=$directory/apt/sources.list"
    -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$directory/apt/lists"
    -o "Dir::Cache=$directory/apt")
  quietly "${apt[@]}" update
  (cd "$directory/apt" && quietly "${apt[@]}" source --download-only "$package")
  quietly dpkg-source --extract "$directory"/apt/*.dsc "$directory/source"
  rm -r "$directory/apt"
}

os_release() { sed -n "s/^$1=//p" /etc/os-release | tr -d '"'; }

distribution_mirror() {
  apt_update
  # shellcheck disable=SC2016 # apt expands the field
  apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' \
    "Codename: $(os_release VERSION_CODENAME)" "Origin: $(os_release NAME | cut -d' ' -f1)" |
    sed -n 1p | grep . || die "apt's sources name no mirror of the distribution"
}

distribution_components() {
  if [[ $(os_release ID) == ubuntu ]]; then echo main universe; else echo main; fi
}
