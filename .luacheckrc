-- luacheck has the fields of the standard libraries here.
local lua51 = require("luacheck.builtin_standards").lua51.read_globals

codes = true
color = false
max_line_length = 100

-- What Redis gives a script, all read-only.  tools/check-lua selects it.
stds.redis = {
    read_globals = {
        "KEYS", "ARGV",
        "assert", "error", "getmetatable", "ipairs", "next", "pairs", "pcall", "rawequal",
        "rawget", "rawset", "select", "setmetatable", "tonumber", "tostring", "type", "unpack",
        "xpcall",
        math = lua51.math,
        string = lua51.string,
        table = lua51.table,
        bit = { fields = { "arshift", "band", "bnot", "bor", "bswap", "bxor", "lshift", "rol",
                           "ror", "rshift", "tobit", "tohex" } },
        cjson = { fields = { "decode", "encode", "null" } },
        cmsgpack = { fields = { "pack", "unpack" } },
        redis = { fields = { "call", "error_reply", "log", "pcall", "setresp", "sha1hex",
                             "status_reply", "LOG_DEBUG", "LOG_NOTICE", "LOG_VERBOSE",
                             "LOG_WARNING" } },
        struct = { fields = { "pack", "size", "unpack" } },
    },
}

-- wrk calls the functions that its script defines.
files["t/bench/keys.lua"] = {
    std = "luajit",
    read_globals = { "wrk" },
    globals = { "init", "request", "done" },
}

files["t/bench/peer.lua"] = { std = "ngx_lua" }
