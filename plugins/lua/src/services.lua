-- The functions of `cas` for JSON, settings, state, HTTP, the shell, the screen and the time.

local host, core = ...
local checked, text = core.checked, core.text
-- A script may replace any global.
local floor, format, min = math.floor, string.format, math.min
local error, ipairs, pairs, setmetatable, type = error, ipairs, pairs, setmetatable, type

local ARRAY = { __json = "array" }
local LARGE = { __json = "integer", __tostring = function(integer) return integer.digits end }
local NULL = setmetatable({}, { __json = "null", __tostring = function() return "null" end })

local function encode(value) return checked(host.encode(value)) end
local MARKS = { array = ARRAY, null = NULL, large = LARGE }
local function decode(json) return checked(host.decode(text(json, "the JSON"), MARKS)) end
local function array(list) return setmetatable(list or {}, ARRAY) end

cas.json = { encode = encode, decode = decode, array = array, null = NULL }
core.encode, core.array = encode, array

-- Decodes an object and leaves out its null fields, so that `if event.error then` works.
function core.fields(json)
  local fields = {}
  for name, value in pairs(decode(json)) do
    if value ~= NULL then fields[name] = value end
  end
  return fields
end

-- Returns a copy of a list of strings.
function core.texts(list, what)
  if type(list) ~= "table" then error(what .. " must be a list, not " .. type(list)) end
  local texts = array()
  for at, item in ipairs(list) do texts[at] = text(item, "each of " .. what) end
  return texts
end

core.settings = {}

function cas.setting(name, kind, default, description, choices)
  if not core.is_loading() then error("cas.setting works only while the script loads") end
  if default == nil then error("usage: cas.setting(name, type, default, description)") end
  core.settings[#core.settings + 1] = {
    name = text(name, "the name"),
    kind = text(kind, "the type"),
    default = encode(kind == "list" and core.texts(default, "the default") or default),
    description = text(description, "the description"),
    choices = core.texts(choices or {}, "the choices"),
  }
end

function cas.settings()
  if core.is_loading() then error("cas.settings works only in a handler") end
  return decode(checked(host.settings()))
end

function cas.get(key)
  local json = checked(host.get(text(key, "the key")))
  return json and decode(json)
end

function cas.set(key, value)
  key = text(key, "the key")
  if value == nil then checked(host.remove(key)) else checked(host.set(key, encode(value))) end
end

function cas.http(request)
  if type(request) ~= "table" then error('usage: cas.http{ url = "https://example.com" }') end
  local method = text(request.method or (request.body and "POST" or "GET"), "the method")
  local url, body = text(request.url, "the url"), text(request.body or "", "the body")
  return decode(checked(host.http(method, url, encode(request.headers or {}), body)))
end

function cas.shell(command)
  local outcome = core.fields(checked(host.shell(text(command, "the command"))))
  return outcome.output, outcome.status
end

function cas.status(id, shown, tone)
  id, shown = text(id, "the id"), text(shown or "", "the text")
  checked(host.status(id, shown, text(tone or "plain", "the tone")))
end

function cas.notify(line)
  checked(host.notify(text(line, "the text")))
end

function cas.timer(name, seconds)
  checked(host.timer(text(name, "the name"), text(seconds or "", "the seconds")))
end

function cas.now()
  return checked(host.now())
end

local DAY = 24 * 60 * 60

local function utc_offset(seconds) return checked(host.utc_offset(text(seconds, "the seconds"))) end

-- Returns the days from the start of 1970 to the start of a year.
local function days_before(year)
  local past = year - 1
  return past * 365 + floor(past / 4) - floor(past / 100) + floor(past / 400) - 719162
end

function cas.date(seconds)
  seconds = seconds or checked(host.now())
  if type(seconds) ~= "number" or not (seconds > -6e10 and seconds < 25e10) then
    error("the seconds must be a Unix time, such as cas.now() returns")
  end
  local offset = utc_offset(seconds)
  local days, time = floor((seconds + offset) / DAY), floor(seconds + offset) % DAY
  local year = 1971 + floor(days / 365.2425)
  while days_before(year) > days do year = year - 1 end
  local first = days_before(year)
  local february = days_before(year + 1) - first - 337
  local month, day = 1, days - first + 1
  for _, length in ipairs({ 31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30 }) do
    if day <= length then break end
    month, day = month + 1, day - length
  end
  local hour, minute, second = floor(time / 3600), floor(time / 60) % 60, time % 60
  local zone = floor((offset < 0 and -offset or offset) / 60)
  return {
    year = year, month = month, day = day, hour = hour, min = minute, sec = second,
    wday = (days + 4) % 7 + 1,
    yday = days - first + 1,
    -- Winter is in January or in July, and its clocks show standard time.
    isdst = offset > min(utc_offset(first * DAY), utc_offset((first + 182) * DAY)),
    iso = format("%04d-%02d-%02dT%02d:%02d:%02d%s%02d:%02d", year, month, day, hour, minute, second,
      offset < 0 and "-" or "+", floor(zone / 60), zone % 60),
  }
end
