(* Collections that walk deep stacks, exceptions that cut the stack, backtraces, threads, and
   finalisers that the runtime calls back. *)
let rec deep depth at_bottom =
  if depth = 0 then at_bottom ()
  else
    let held = string_of_int depth in
    let below = deep (depth - 1) at_bottom in
    below + String.length held

let collect () = Gc.compact (); 0

let exceptions () =
  List.init 20 (fun depth ->
      try deep depth (fun () -> int_of_string "raised from C")
      with Failure _ -> Printexc.(raw_backtrace_length (get_raw_backtrace ())))
  |> List.fold_left ( + ) 0

let call_stack () = Printexc.(raw_backtrace_length (get_callstack 1000))

let sorted () =
  let numbers = List.init 500 (fun i -> (i * 7919 mod 1009, string_of_int i)) in
  fst (List.nth (List.sort compare numbers) 250)

let finalisers () =
  let count = ref 0 in
  for i = 1 to 50 do Gc.finalise (fun _ -> incr count) (ref i) done;
  Gc.full_major ();
  !count

let threads () =
  let results = Array.make 3 0 in
  let work i = results.(i) <- deep 200 (fun () -> Thread.yield (); Gc.minor (); i) in
  List.iter Thread.join (List.init 3 (Thread.create work));
  Array.fold_left ( + ) 0 results

let rec run rounds =
  if rounds > 0 then begin
    [ (fun () -> deep 2000 collect); exceptions; (fun () -> deep 30 call_stack); sorted;
      finalisers; threads ]
    |> List.iter (fun part -> Printf.printf "%d " (part ()));
    print_newline ();
    if not (Sys.file_exists "stop") then run (rounds - 1)
  end

let () =
  Printexc.record_backtrace true;
  run (int_of_string Sys.argv.(1))
