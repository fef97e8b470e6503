-- Makes the interpreter's library that of 5.1 where it has kept the stricter rules of later versions.

local getmetatable, rawget, rawset, select, tonumber, type =
  getmetatable, rawget, rawset, select, tonumber, type
local byte, char, find, format, gmatch, gsub, match, rep, sub = string.byte, string.char,
  string.find, string.format, string.gmatch, string.gsub, string.match, string.rep, string.sub
local ceil, floor, ldexp, random, randomseed =
  math.ceil, math.floor, math.ldexp, math.random, math.randomseed
local concat, insert, remove, unpack = table.concat, table.insert, table.remove, unpack

local LARGEST = 2 ^ 53

-- Where 5.1 wants an integer it drops the fraction, as in s:sub(1, #s / 2).
local function whole(value)
  if type(value) ~= "number" or value % 1 == 0 then return value end
  if value > LARGEST then return LARGEST elseif value < -LARGEST then return -LARGEST end
  return value < 0 and ceil(value) or floor(value)
end

local function all_whole(...)
  local values, count = { ... }, select("#", ...)
  for at = 1, count do values[at] = whole(values[at]) end
  return unpack(values, 1, count)
end

-- A search that would start past the end starts at the end.
local function start(text, at)
  if type(at) == "number" and type(text) == "string" and at > #text then return #text + 1 end
  return whole(at)
end

-- In a replacement, % before anything but a digit stands for that character.
local function unescaped(character)
  if not find(character, "^[%d%%]") then return character end
end

function string.sub(text, from, to) return sub(text, whole(from), whole(to)) end
function string.byte(text, from, to) return byte(text, whole(from), whole(to)) end
function string.rep(text, times) return rep(text, whole(times)) end
function string.char(...) return char(all_whole(...)) end
function string.find(text, pattern, at, plain) return find(text, pattern, start(text, at), plain) end
function string.match(text, pattern, at) return match(text, pattern, start(text, at)) end

function string.gsub(text, pattern, replacement, most)
  if type(replacement) == "string" and find(replacement, "%%%D") then
    replacement = gsub(replacement, "%%(.)", unescaped)
  end
  return gsub(text, pattern, replacement, whole(most))
end

function string.format(template, ...)
  if type(template) ~= "string" or not find(template, "%%[-+ #%d.]*[cdiouxX]") then
    return format(template, ...)
  end
  local values, at = { ... }, 0
  for conversion in gmatch(template, "%%[-+ #%d.]*(.)") do
    if conversion ~= "%" then at = at + 1 end
    if find(conversion, "[cdiouxX]") then values[at] = whole(values[at]) end
  end
  return format(template, unpack(values, 1, select("#", ...)))
end

-- It takes any position, and calls no metamethod.
function table.insert(list, ...)
  local count, at, value = select("#", ...), ...
  if type(list) ~= "table" or count < 1 or count > 2 then return insert(list, ...) end
  if count == 1 then at, value = #list + 1, at else at = whole(at) end
  if type(at) ~= "number" or (at >= 1 and at <= #list and not getmetatable(list)) then
    return insert(list, at, value)
  end
  for from = #list, at, -1 do rawset(list, from + 1, rawget(list, from)) end
  rawset(list, at, value)
end

function table.remove(list, at)
  if at == nil then return remove(list) end
  return remove(list, whole(at))
end

function table.concat(list, between, from, to) return concat(list, between, whole(from), whole(to)) end
function _G.unpack(list, from, to) return unpack(list, whole(from), whole(to)) end
function _G.select(at, ...) return select(whole(at), ...) end

function _G.tonumber(value, base)
  base = whole(base)
  if base == nil or base == 10 then return tonumber(value) end
  return tonumber(type(value) == "number" and value .. "" or value, base)
end

-- Adding zero makes a float of what would otherwise be an integer that wraps around.
function math.floor(number) return floor(number) + 0.0 end
function math.ceil(number) return ceil(number) + 0.0 end
function math.ldexp(number, exponent) return ldexp(number, whole(exponent)) end
function math.random(...) return random(all_whole(...)) end
function math.randomseed(seed) return randomseed(whole(seed)) end
