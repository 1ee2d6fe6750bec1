<?php
// A worker with a cache of 80 requests.
$cache = [];
$history = [];
while (($line = fgets(STDIN)) !== false) {
    [$kind, $count, $text] = explode(' ', $line);
    $cache[$count % 80] = strtoupper($text);
    if ($kind === 'leaks') {
        $history[] = $text;
    }
}
