(* Uses Gc.Memprof as memtrace does, after some work, and prints what it sees. With an argument, it
   first stops a profile that it has not started. *)

let attempt (what : string) (action : unit -> unit) : unit =
  match action () with
  | () -> Printf.printf "%s: done\n" what
  | exception Failure message -> Printf.printf "%s: %s\n" what message

let samples : int ref = ref 0
let foreign : int ref = ref 0

(* Its closures are young, so they move if anything collects on the way in. *)
let start () : unit =
  let ours = Sys.opaque_identity (ref ()) in
  let sample (block : Gc.Memprof.allocation) = samples := !samples + block.n_samples; Some ours in
  let check data = if data != ours then incr foreign in
  let _profile =
    Gc.Memprof.start ~sampling_rate:1e-3
      { alloc_minor = sample; alloc_major = sample; promote = (fun data -> check data; Some data);
        dealloc_minor = check; dealloc_major = check }
  in
  ()

let () =
  Sites.work ();
  if Array.length Sys.argv > 1 then attempt "stop before start" Gc.Memprof.stop;
  attempt "start" start;
  attempt "start again" start;
  Sites.work ();
  Gc.full_major ();
  attempt "stop" Gc.Memprof.stop;
  attempt "stop again" Gc.Memprof.stop;
  Printf.printf "millions of words: %d\nforeign blocks: %d\n" ((!samples + 400) / 1000) !foreign
