%% JIT code on the stacks of processes, collections, stack traces, preemption across schedulers,
%% monitors, and built-ins that yield.
-module(workload).
-export([main/1]).

deep(0, AtBottom) -> AtBottom();
deep(Depth, AtBottom) ->
    Held = integer_to_list(Depth),
    deep(Depth - 1, AtBottom) + length(Held).

collect() -> garbage_collect(), 0.

exception(Depth) ->
    try deep(Depth, fun() -> binary_to_integer(atom_to_binary(node())) end)
    catch error:badarg:Stack -> length(Stack)
    end.

workers() ->
    Workers = [spawn_monitor(fun() -> exit(deep(N * 50, fun collect/0)) end)
               || N <- lists:seq(1, 20)],
    lists:sum([receive {'DOWN', Ref, _, _, Sum} -> Sum end || {_, Ref} <- Workers]).

built_ins() ->
    Table = ets:new(numbers, [ordered_set]),
    ets:insert(Table, [{I * 7919 rem 1009, I} || I <- lists:seq(1, 500)]),
    Sorted = lists:sort(fun(A, B) -> A >= B end, ets:tab2list(Table)),
    ets:delete(Table),
    Text = re:replace(io_lib:format("~w", [Sorted]), "[0-9]+", "<&>", [global, {return, binary}]),
    erlang:phash2(binary_to_term(term_to_binary(Text, [compressed]))).

run(0) -> ok;
run(Rounds) ->
    io:format("~w~n", [[deep(5000, fun collect/0), lists:sum([exception(D) || D <- [1, 5, 20]]),
                        workers(), built_ins()]]),
    filelib:is_file("stop") orelse run(Rounds - 1).

main([Rounds]) ->
    run(list_to_integer(Rounds)),
    halt().
