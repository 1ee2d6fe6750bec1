(* Overflows its stack while it allocates, and recovers, many times over. *)

let rec descend (depth : int) : int = !(Sys.opaque_identity (ref depth)) + descend (depth + 1)

let () =
  for _ = 1 to 20 do
    try ignore (descend 0 : int) with Stack_overflow -> ()
  done;
  print_endline "recovered"
