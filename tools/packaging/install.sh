#!/bin/sh
# install.sh install|uninstall: the work of `make install` and `make uninstall`, which set the variables.
# shellcheck disable=SC2154
set -eu
umask 022
here=tools/packaging
PREFIX=${PREFIX%/}

# They are written into units, where a blank, a quote or a % would mean something else.
for directory in "${PREFIX:-/}" "$SYSCONFDIR"; do
	case $directory in
	[!/]* | "" | *[!A-Za-z0-9/._+-]*)
		echo "PREFIX and SYSCONFDIR must be absolute paths of letters, digits and ._+-, not \"$directory\"." >&2
		exit 2
		;;
	esac
done
bin=$PREFIX/bin
libexec=$PREFIX/libexec/paddock
units=${UNITDIR:-$PREFIX/lib/systemd/system}
share=$PREFIX/share
doc=$share/doc/paddock
settings=$SYSCONFDIR/paddock/paddock.conf

# fill_in SOURCE TARGET
fill_in() {
	mkdir -p "$DESTDIR${2%/*}"
	sed "s|@BINDIR@|$bin|g; s|@LIBEXECDIR@|$libexec|g; s|@DOCDIR@|$doc|g; s|@SYSCONFDIR@|$SYSCONFDIR|g" "$1" >"$DESTDIR$2"
}

copy_notice() {
	if [ -f "$1" ]; then
		install -m 644 "$1" "$DESTDIR$doc/licences/$2"
	else
		echo "There is no $1 here: add $2 to $doc/licences before you pass this on." >&2
	fi
}

install_licences() {
	install -D -m 644 $here/NOTICE "$DESTDIR$doc/licences/NOTICE"
	copy_notice LICENSE Apache-2.0
	copy_notice /usr/share/doc/libraft-dev/copyright libraft.copyright
	copy_notice /usr/share/doc/libc6-dev/copyright glibc.copyright
	copy_notice /usr/share/doc/uthash-dev/copyright uthash.copyright
	for licence in LGPL-2.1 LGPL-3 GPL-3; do
		copy_notice /usr/share/common-licenses/$licence $licence
	done
	if command -v dpkg-query >/dev/null; then
		dpkg-query -W -f '${source:Package} (= ${source:Version})\n' libraft-dev libc6-dev uthash-dev |
			sort -u >"$DESTDIR$doc/licences/versions"
	fi
	tar -czf "$DESTDIR$doc/licences/paddock-shim.tar.gz" --owner=0 --group=0 --sort=name agent/shim
}

install_all() {
	if ! mkdir -p "$DESTDIR$bin" 2>/dev/null || [ ! -w "$DESTDIR$bin" ]; then
		echo "Cannot write to $DESTDIR$bin: use sudo, or name another place, as in PREFIX=\$HOME/.local." >&2
		exit 1
	fi
	# `install` makes new files, so daemons and shims that are running are not disturbed.
	install -t "$DESTDIR$bin" "$PROGRAM_DIR/paddock-shim" "$PROGRAM_DIR/paddock" "$PROGRAM_DIR/ctl"
	install -D $here/systemd/keep-cgroup.sh "$DESTDIR$libexec/keep-cgroup"
	for unit in "$here"/systemd/*.service; do
		fill_in "$unit" "$units/${unit##*/}"
	done
	[ -e "$DESTDIR$settings" ] || fill_in $here/paddock.conf "$settings"
	"$PYTHON" -B -m tools.packaging.manual "$PROGRAM_DIR" share "$DESTDIR$share"
	install -D -m 644 -t "$DESTDIR$doc" README.md LICENSE
	find docs -type f -exec install -D -m 644 {} "$DESTDIR$doc/{}" \;
	install_licences
}

uninstall_all() {
	for program in paddock ctl; do
		rm -f "$DESTDIR$bin/$program" "$DESTDIR$share/bash-completion/completions/$program" \
			"$DESTDIR$share/zsh/site-functions/_$program"
	done
	rm -f "$DESTDIR$bin/paddock-shim"
	for unit in "$here"/systemd/*.service; do
		rm -f "$DESTDIR$units/${unit##*/}"
	done
	# By their headers, as another release may have had other pages.
	for page in "$DESTDIR$share"/man/man1/paddock*.1 "$DESTDIR$share"/man/man1/ctl*.1; do
		if grep -qs '^\.TH .* "Paddock Manual"$' "$page"; then rm "$page"; fi
	done
	rm -rf "${DESTDIR:-}${libexec:?}" "${DESTDIR:-}${doc:?}"
	echo "Left in place: the settings in ${settings%/*}, and any cluster data in /var/lib/paddock."
}

case $1 in
install) install_all ;;
uninstall) uninstall_all ;;
esac
