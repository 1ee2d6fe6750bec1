<?php
// A worker with a cache of 200 requests.
$cache = [];
$history = [];
while (($line = fgets(STDIN)) !== false) {
    [$kind, $count, $text] = explode(' ', $line);
    $cache[$count % 200] = strtoupper($text);
    if ($kind === 'leaks') {
        $history[] = $text;
    }
}
