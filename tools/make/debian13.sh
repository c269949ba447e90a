#!/bin/sh
# debian13.sh ROOT [STEP...]: proves this tree on Debian 13, in a root that is made with debootstrap the first time.
# The steps are archive, package, demo and test, and all run if none is named. `-- COMMAND...` runs that there instead.
# The archive and the package are built on this machine. ROOT/src gets the files that git tracks, as they are now.
# Every mount is in a namespace that ends with the command, so ROOT can be deleted like any folder.
set -eu
[ $# -gt 0 ] || { echo "Usage: $0 ROOT [archive|package|demo|test]... or $0 ROOT -- COMMAND..." >&2 && exit 2; }
root=$(realpath -m "$1")
shift
[ $# -gt 0 ] || set -- archive package demo test
cd "$(dirname "$0")/../.."

fail() {
	echo "$1" >&2
	exit 1
}

make_root() {
	if [ -z "$(ls -A "$root" 2>/dev/null)" ]; then
		echo "Making a root of Debian 13 in $root"
		unshare --mount debootstrap --variant=minbase --include=make trixie "$root" "$mirror" >/dev/null
	fi
	if [ "$root" = / ] || [ -d "$root/debootstrap" ] || ! grep -qs '^13\.' "$root/etc/debian_version"; then
		fail "$root is not a finished root of Debian 13, so name a new folder."
	fi
	# The root shares this machine's network, so its packages must start no servers.
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
	cp /etc/resolv.conf /etc/hosts "$root/etc"
}

# With the history, from which the tests build release 1.0.0.
copy_source() {
	commit=$(git -c user.name=paddock -c user.email=paddock@localhost stash create)
	git init -q "$root/src"
	git -C "$root/src" fetch -q --update-shallow "$PWD" "${commit:-HEAD}"
	git -C "$root/src" checkout -q --force --detach FETCH_HEAD
}

# Under chroot, the kernel would refuse user namespaces, and entering a mount namespace would leave the root.
inside() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount --propagation private sh -ec '
		mount --bind "$0" "$0"
		cd "$0"
		for folder in dev proc sys; do mount --rbind /$folder $folder; done
		mount -t tmpfs -o mode=755 tmpfs run
		pivot_root . mnt
		umount --lazy /mnt
		cd /src
		exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/lib/ccache:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$@"
	' "$root" ${CI:+"CI=$CI"} ${http_proxy:+"http_proxy=$http_proxy"} DEBIAN_MIRROR="$mirror" DEBIAN_FRONTEND=noninteractive "$@"
}

# deliver MAKE-ARGUMENT...: builds on this machine, into the root's /delivered.
deliver() {
	rm -rf "$root/delivered"
	make "$@" DIST_DIR="$root/delivered" DEB_DIR="$root/delivered"
}

prove_archive() {
	deliver dist DIST_ARCHITECTURES="$(dpkg --print-architecture)"
	# iproute2 is in every real installation, and brings libmnl.
	inside sh -ec 'tools/make/provide.sh demo faults
		cd /delivered && sha256sum --check SHA256SUMS && tar -xf paddock-*.tar.gz && paddock-*/install.sh
		trap "/delivered/paddock-*/install.sh --uninstall" EXIT
		/src/tools/demo.sh /usr/local/bin'
}

prove_package() {
	deliver deb
	inside sh -ec 'tools/make/provide.sh demo && apt-get update -qq
		apt-get install -y -qq --no-install-recommends /delivered/paddock_*.deb >/dev/null
		trap "dpkg --purge paddock" EXIT
		tools/demo.sh /usr/bin'
}

[ "$1" = -- ] || for step in "$@"; do
	case $step in
	archive | package | demo | test) ;;
	*) fail "There is no step \"$step\"; they are archive, package, demo and test." ;;
	esac
done
[ "$(id -u)" = 0 ] || fail "Making and entering the root takes root, so run this with sudo."
mirror=$(tools/make/debian-mirror.sh)
make_root
copy_source
if [ "$1" = -- ]; then
	shift
	inside "$@"
	exit
fi
for step in "$@"; do
	case $step in
	archive | package) "prove_$step" ;;
	demo) inside make demo ;;
	test) inside make test test-slow ;;
	esac
	echo "Debian 13: $step passed."
done
