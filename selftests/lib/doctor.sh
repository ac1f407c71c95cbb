# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
# What weftctl doctor finds in a.

# Its arguments.
ports=()

# finds CHECK GLOB [WRAPPER...]: that finding and no other, with a fix.
finds()
{
	in_a "${@:3}" weftctl -j doctor "${ports[@]}" >"$tmp/found" && fail "it found nothing"
	expect "\"check\":\"$1\"" eval "grep -o '\"check\":\"[^\"]*\"' $tmp/found | sort -u"
	prints 0 "*$2*,\"fix\":\"?*\"}\]" cat "$tmp/found"
}

healthy()
{
	prints 0 "No problem found." in_a weftctl doctor "${ports[@]}"
}
