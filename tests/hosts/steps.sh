#!/bin/sh
# What a guest can be asked to do. `step NAME FUNCTION` runs one as an ordinary user, in the folder
# /out/NAME, where it leaves graft's messages in `said`, its exit status in `status`, and `trace`.
# servant is tests/programs/sessions/servant.c, which reads its orders from descriptor 3.

step() {
    mkdir -m 777 "/out/$1"
    (cd "/out/$1" && timeout 200 /usr/bin/setpriv --reuid="${3:-1000}" --regid=1000 --clear-groups \
        env HOME=/tmp sh /steps.sh "$2" >log 2>&1)
}

await() {
    until grep -q "$1" "$2" 2>/dev/null; do sleep 0.05; done
}

# Runs graft with the arguments after the first, which is its input.
launch() {
    input=$1
    shift
    printf %s "$input" | graft record -o trace "$@" >output 2>said
    echo $? >status
}

start() {
    ln -s /plugins/* .
    mkfifo orders
    "$@" <orders >output &
    pid=$!
    exec 3>orders
    await ready output
}

# Sends letters, and waits for that line of output.
order() {
    printf %s "$1" >&3
    await "$2" output
}

start_graft() {
    graft record -o trace "$@" 2>said 3>&- &
    graft=$!
    until grep -q '^graft: tracing' said || ! kill -0 $graft; do sleep 0.05; done
}

end_graft() {
    kill -TERM "$graft"
    wait "$graft"
    echo $? >status
}

# Lists the private pages of the program's code.
note_marks() {
    awk '/^[0-9a-f]+-/ { code = $2 == "r-xp" && $6 ~ /^\// ? $6 : "" }
         /^Anonymous:/ && code && $2 { print code }' "/proc/$pid/smaps" >marks
}

end_program() {
    exec 3>&-
    wait "$pid"
    echo $? >program_status
}

doctor() {
    graft doctor >said
    echo $? >status
}

sqlite() {
    launch "$(seq 1 100 | sed 's/.*/select & * 2;/')" -f sqlite3_prepare_v2 -f sqlite3_step -- sqlite3
}

follow() {
    ln -s /plugins/* .
    launch w1xww12 -f alpha -f plugged -- servant /usr/bin/servant
}

throw() {
    launch ltlrw -f linger -f work -- obedient
}

attach() {
    start servant /usr/bin/servant
    start_graft -f alpha -f plugged -p $pid
    order wt1 'done 3'
    strace -o debugger -e trace=write -p $pid 2>attached 3>&- &
    debugger=$!
    await . attached
    order w 'done 4'
    kill $debugger
    wait $debugger
    order 2xw1www 'done 5$'
    until [ "$(grep -c '^done 5' output)" = 2 ]; do sleep 0.05; done
    end_graft
    note_marks
    order w 'done 6'
    end_program
}

killed() {
    start servant
    start_graft -p $pid
    order sw 'done 2'
    guardian=$(pidof graft-guardian)
    kill -KILL $graft
    while [ -n "$guardian" ] && grep -qs VmSize "/proc/$guardian/status"; do sleep 0.05; done
    note_marks
    order Sw 'done 4'
    end_program
}

# The program lets the session in, and nobody else.
run() {
    start_graft --session live -f alpha
    start sh -c 'graft run -s live -- servant 2>refusal || echo ready to fail'
    order ww 'done 2\|fail'
    strace -o debugger -p "$(pidof servant)" 2>attached 3>&- &
    await . attached
    end_program
    end_graft
}

to_lttng() {
    lttng-sessiond --no-kernel &
    daemon=$!
    until lttng --no-sessiond list || ! kill -0 $daemon; do sleep 0.1; done
    launch www --lttng -f alpha -- servant
    kill $daemon
}

trap '' PIPE
"$@"
