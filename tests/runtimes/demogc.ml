(* Makes 1,024 arrays of 1,024 fields and keeps none. The loop is entered 1,025 times. *)

let rec loop (remaining : int) : unit =
  if remaining > 0 then begin
    ignore (Array.make 1024 remaining : int array);
    loop (remaining - 1)
  end

let () = loop 1024
