#!/bin/sh
# usage: embed.sh NAME FILE
# Prints C that defines NAME[] as the bytes of FILE, and NAME_size.
set -eu
echo "_Alignas(16) const unsigned char $1[] = {"
od -An -v -tu1 "$2" | sed 's/[0-9][0-9]*/&,/g'
echo "};"
echo "const unsigned long $1_size = sizeof $1;"
