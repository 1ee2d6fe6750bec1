(* The work of Sites, on one thread. *)

let () =
  Sites.work ();
  Sites.report ()
