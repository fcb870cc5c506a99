#!/bin/sh
# usage: embed.sh ROOT FILE... [-- FILE...]...
# Prints C that defines runtime_files[] (runtime.h). Each -- starts the next part.
set -eu
root=$(realpath "$1")
shift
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
