(* The work of Sites in a child process, then in each of two threads of the parent. *)

let in_child (job : unit -> unit) : unit =
  match Unix.fork () with
  | 0 -> job (); exit 0
  | child -> assert (snd (Unix.waitpid [] child) = Unix.WEXITED 0)

let () =
  in_child Sites.work;
  List.iter Thread.join (List.init 2 (fun _ -> Thread.create Sites.work ()));
  Gc.compact ();
  Sites.report ()
