# Holds a report against the truth. A measure that does not apply to the run is null.
# $name is the set-up. $site matches the planted leak's site or callers, and is empty if the leak is
# in a heap that memgc cannot see. $rate is its bytes a second.
($name | contains(" leaks ")) as $leaks
| .leak_suspects[0] as $first
| ($leaks and $site != "") as $is_seen
| ($is_seen and $first != null and ($first | tojson | test($site))) as $is_named
| {
    name: $name,
    outcome: (if $is_named then "named" else .leak_verdict end),
    is_cleared: (if $leaks then .leak_verdict == "none" else null end),
    is_named: (if $is_seen then $is_named else null end),
    is_accused: (if $leaks then null else .leak_verdict == "suspects" end),
    holds_truth: (if $is_named
        then $first.growth_bytes_per_second_low <= $rate and $rate <= $first.growth_bytes_per_second_high
        else null end)
}
