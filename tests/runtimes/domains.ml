(* The work of Sites under an effect handler, in two rounds of two domains. The second round's
   domains take over what the first's have left. *)

type _ Effect.t += Pause : unit Effect.t

let resume : type a. a Effect.t -> ((a, unit) Effect.Deep.continuation -> unit) option = function
  | Pause -> Some (fun rest -> Effect.Deep.continue rest ())
  | _ -> None

let job () : unit =
  Effect.Deep.try_with (fun () -> Effect.perform Pause; Sites.work ()) () { effc = resume }

let () =
  for _ = 1 to 2 do
    List.iter Domain.join (List.init 2 (fun _ -> Domain.spawn job))
  done;
  Sites.report ()
