-- Compiled traces and their side exits, errors through the unwinder, coroutines, FFI callbacks.
local ffi = require("ffi")
ffi.cdef("void qsort(void *, size_t, size_t, int (*)(const int *, const int *));")

local function deep(depth, at_bottom)
    if depth == 0 then return at_bottom() end
    local held = {tostring(depth)}
    return deep(depth - 1, at_bottom) + #held[1]
end

local function collect()
    collectgarbage()
    return 0
end

local function side_exits()
    jit.flush()
    local sum = 0
    for i = 1, 20000 do
        local value = i % 97 == 0 and tostring(i) or i
        sum = sum + (type(value) == "string" and #value or math.floor(math.sin(value) * 10))
    end
    return sum
end

local function errors()
    local length = 0
    for depth = 1, 20 do
        local _, trace = xpcall(deep, debug.traceback, depth, function()
            table.sort({3, 2, 1}, function() error("thrown") end)
        end)
        length = length + #trace
    end
    return length
end

local function coroutines()
    local sum = 0
    for value in coroutine.wrap(function()
        for i = 1, 100 do pcall(deep, 5, function() coroutine.yield(i) return 0 end) end
    end) do sum = sum + value end
    return sum
end

local function callbacks()
    local numbers = ffi.new("int[200]")
    for i = 0, 199 do numbers[i] = i * 7919 % 1009 end
    local compare = ffi.cast("int (*)(const int *, const int *)",
                             function(a, b) return a[0] - b[0] end)
    ffi.C.qsort(numbers, 200, 4, compare)
    compare:free()
    return numbers[100]
end
jit.off(callbacks) -- compiled code may not call a C function that calls back

for _ = 1, tonumber(arg[1]) do
    print(deep(500, collect), side_exits(), errors(), coroutines(), callbacks())
    io.flush()
    if io.open("stop") then break end
end
