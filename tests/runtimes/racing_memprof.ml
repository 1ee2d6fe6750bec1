(* Four domains start profiles of their own at the same moment. *)

let waiting : int Atomic.t = Atomic.make 4

let job () : unit =
  Atomic.decr waiting;
  while Atomic.get waiting > 0 do
    ignore (Sys.opaque_identity (Array.make 300 0))
  done;
  let profile = Gc.Memprof.start ~sampling_rate:1e-3 Gc.Memprof.null_tracker in
  Gc.Memprof.stop ();
  Gc.Memprof.discard profile

let () =
  List.iter Domain.join (List.init 4 (fun _ -> Domain.spawn job));
  print_endline "done"
