# shellcheck shell=bash disable=SC2034
# What quickstart, tests/run and .ci/run share: the Debian packages, and how to build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(gcc libc6-dev cmake ninja-build pkg-config liburing-dev libprotobuf-c-dev
	protobuf-c-compiler libzstd-dev libsqlite3-dev libjson-c-dev libdw-dev libcapstone-dev zlib1g-dev
	clang bpftool libbpf-dev libinih-dev libsystemd-dev libssl-dev libcurl4-openssl-dev)
test_packages=("${build_packages[@]}" g++ libcriterion-dev spin python3 libjemalloc2 libcap2-bin
	iproute2 systemd systemd-container man-db bash-completion openssl time libclang-rt-dev strace
	gdb libdebuginfod1)
interop_packages=("${test_packages[@]}" sqlite3 tar rustc golang-go git make nodejs
	default-jdk-headless redis-server redis-tools nginx wrk curl dpkg-dev file openssh-server
	chromium protobuf-compiler libhalide14-0-dev libstb-dev python3-numpy clickhouse-server
	gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
bench_packages=("${test_packages[@]}" babeltrace2 jq liblttng-ust-dev lttng-tools sqlite3
	redis-server libhalide14-0-dev uftrace libstb-dev)
lint_packages=("${bench_packages[@]}" clang-format clang-tidy shellcheck node-typescript)

say() {
	printf '%s\n' "$*" >&2
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) && return
	say "$output"
	say "failed: $*"
	return 1
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qy -o DPkg::Lock::Timeout=120 "$@"
}

# apt_install NAME...: the tests start their own servers, so Debian's must not start, now or at boot.
apt_install() (
	local name policy=/usr/sbin/policy-rc.d
	if [[ ! -e $policy ]]; then
		trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
		as_root chmod 755 "$policy"
	fi
	apt_get install --no-install-recommends "$@" || return
	for name; do
		[[ ! -e /etc/init.d/$name ]] || as_root update-rc.d "$name" disable || return
	done
)

# install_packages NAME...: installs those that are missing.
install_packages() {
	local name missing=()
	if ! command -v dpkg-query >/dev/null; then
		say "This is not Debian; assuming that the equivalents of these are installed: $*"
		return
	fi
	for name; do
		[[ $(dpkg-query -Wf '${db:Status-Status} ' "$name" 2>/dev/null) == installed* ]] ||
			missing+=("$name")
	done
	((${#missing[@]})) || return 0
	if ((EUID != 0)) && ! command -v sudo >/dev/null; then
		say "There is no sudo here. As root, run: apt-get install ${missing[*]}"
		return 1
	fi
	say "Installing ${missing[*]}"
	# The package lists are fetched only if those at hand are missing or stale.
	apt_install "${missing[@]}" </dev/null &>/dev/null && return
	quietly apt_get update && quietly apt_install "${missing[@]}"
}

# build FOLDER TARGET [CMAKE_OPTION...]: configures and builds in FOLDER, below the root.
build() {
	local folder=$root/$1 target=$2
	shift 2
	quietly cmake -S "$root" -B "$folder" -G Ninja "$@" && quietly ninja -C "$folder" "$target"
}
