-- The `cas` table that scripts see, with its functions for commands, tabs and the model. Returns
-- `core`, which the engine calls and which `services.lua` and `agent.lua` add to.

local host = ...
-- A script may replace any global.
local concat, getinfo, gsub, match = table.concat, debug.getinfo, string.gsub, string.match
local error, ipairs, tostring, type, xpcall = error, ipairs, tostring, type, xpcall

local commands, by_name = {}, {}
-- Set while a handler runs.
local replies
local script_file

debug, dofile, loadfile = nil, nil, nil
-- Otherwise every instance of a script would draw the same numbers.
math.randomseed(host.seed)
cas = {}

local function checked(value, failure)
  if failure then error(failure) end
  return value
end

local function text(value, what)
  if type(value) ~= "string" and type(value) ~= "number" then
    error(what .. " must be a string, not " .. type(value))
  end
  return tostring(value)
end

local core = { commands = commands, checked = checked, text = text }

function core.is_loading() return not replies end

local function filled(tab)
  tab.content, tab.active = checked(host.read(tab.id)), nil
  return tab
end

function cas.command(name, description, handler, options)
  name, description = text(name, "the name"), text(description, "the description")
  if type(handler) ~= "function" then error("usage: cas.command(name, description, function)") end
  if replies then error("cas.command works only while the script loads") end
  local command = by_name[name] or { name = name }
  if not by_name[name] then commands[#commands + 1], by_name[name] = command, command end
  local bare = type(options) == "table" and options.bare or nil
  if (options ~= nil and type(options) ~= "table") or (bare ~= nil and type(bare) ~= "table") then
    error('the options are a table such as { bare = { "", "now" } }')
  end
  command.description, command.handler, command.bare = description, handler, bare and {}
  for at, pattern in ipairs(bare or {}) do command.bare[at] = text(pattern, "a pattern") end
end

function cas.reply(reply)
  reply = text(reply, "the reply")
  if replies then replies[#replies + 1] = reply end
end

function cas.workspaces()
  local tabs = replies and checked(host.tabs()) or {}
  for _, tab in ipairs(tabs) do filled(tab) end
  return tabs
end

function cas.active()
  for _, tab in ipairs(replies and checked(host.tabs()) or {}) do
    if tab.active then return filled(tab) end
  end
  return nil
end

function cas.create(title, kind, content)
  title, kind = text(title, "the title"), text(kind, "the type")
  return checked(host.create(title, kind, text(content, "the content")))
end

function cas.update(id, content)
  checked(host.update(text(id, "the id"), text(content, "the content")))
end

function cas.ask(prompt)
  return checked(host.ask(text(prompt, "the prompt")))
end

-- Gives an error the script's own line, where it has none or one of the engine's Lua files.
local function located(failure)
  local message = gsub(tostring(failure), "^cas:%d+: ", "")
  if match(message, "^[^\n]-:%d+: ") then return message end
  for level = 2, 50 do
    local frame = getinfo(level, "Sl")
    if frame and frame.currentline > 0 and frame.short_src ~= "cas" then
      return frame.short_src .. ":" .. frame.currentline .. ": " .. message
    end
  end
  return script_file .. ": " .. message
end

-- Calls `work` as a handler. Returns a message, or nil, its result and what it gave to cas.reply.
function core.handle(work)
  replies = {}
  local ok, result = xpcall(work, located)
  local said = replies
  replies = nil
  if not ok then return result end
  return nil, result, #said > 0 and concat(said, "\n") or nil
end

-- The engine calls these two. Each returns a message, or nil and its result.

function core.load(source, file)
  script_file = file
  local script, failure = loadstring((gsub(source, "^#[^\r\n]*", "")), "=" .. file)
  if not script then return failure end
  local ok, failure = xpcall(script, located)
  if not ok then return failure end
  return nil, core
end

function core.command(name, rest, input)
  local failure, result, said = core.handle(function() return by_name[name].handler(rest, input) end)
  if failure then return failure end
  return nil, said or type(result) == "string" and result or ""
end

return core
