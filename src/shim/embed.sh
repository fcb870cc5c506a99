#!/bin/sh
# usage: embed.sh ROOT FILE... [-- FILE...]...
# Prints C that defines runtime_files[] (runtime.h). Each -- starts the next part.
set -eu
root=$(realpath "$1")
shift

# The compiler that builds graft finds a header that is not listed, but that of a shim would not.
listed=" $* "
for file; do
    [ "$file" = -- ] || sed -n 's/^#include "\(.*\)"/\1/p' "$file"
done | sort -u | while read -r header; do
    case $listed in
    *"/$header "*) ;;
    *) echo "error: src/shim/meson.build must list $header" >&2 && exit 1 ;;
    esac
done

part=0
echo '#include "shim/runtime.h"'
echo 'const struct runtime_file runtime_files[] = {'
for file; do
    if [ "$file" = -- ]; then
        part=$((part + 1))
        continue
    fi
    echo "{$part, \"$(realpath --relative-to="$root" "$file")\","
    sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' "$file"
    echo '},'
done
echo '{0}};'
