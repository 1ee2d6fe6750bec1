(* Allocates known amounts at known lines, then prints the runtime's own counters. *)

let kept : int array list ref list ref = ref []

let[@inline never] short_lived (n : int) : unit =
  ignore (Sys.opaque_identity (n, n, n, n, n, n, n)) (* young *)

let[@inline always] inlined (n : int) : int array = [| n; n; n; n; n; n; n |] (* inlined *)

let[@inline never] long_lived (list : int array list ref) (n : int) : unit =
  list := inlined n :: !list

let[@inline never] large (n : int) : unit =
  ignore (Sys.opaque_identity (Array.make 999 n)) (* old *)

(* Each call has a list of its own, so that threads do not lose one another's blocks. *)
let work () : unit =
  let list = ref [] in
  kept := list :: !kept;
  for i = 1 to 1_000_000 do
    short_lived i;
    if i mod 10 = 0 then long_lived list i;
    if i mod 500 = 0 then large i
  done

let report () : unit =
  Gc.full_major ();
  let stat = Gc.quick_stat () in
  Printf.printf "minors %d\nallocated %.0f\npromoted %.0f\nheap %d\n" stat.minor_collections
    (stat.minor_words +. stat.major_words -. stat.promoted_words)
    stat.promoted_words stat.heap_words;
  ignore (Sys.opaque_identity !kept)
