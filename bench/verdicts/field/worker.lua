-- A worker with a cache of 50 requests. The leak's strings are the only large ones that are made by
-- the string library and kept, so its C functions tell them from the cache's.
local cache, history = {}, {}
local size = tonumber(os.getenv("LEAK_BYTES"))
for line in io.lines() do
    local kind, count = line:match("^(%a+) (%d+)")
    cache[tonumber(count) % 50 + 1] = line .. count
    if kind == "leaks" then
        history[tonumber(count) + 1] = string.rep("x", size)
    end
end
print(#cache, #history)
