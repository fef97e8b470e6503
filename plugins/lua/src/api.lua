-- The `cas` table that scripts see. Returns the functions that load a script and run a command.

local host = ...
-- A script may replace any global.
local concat, error, ipairs, pcall, tostring, type = table.concat, error, ipairs, pcall, tostring, type

local handlers, descriptions, names = {}, {}, {}
-- Set while a handler runs.
local replies

dofile, loadfile = nil, nil
cas = {}

-- Level 3 is the script's line that called the function that called this one.
local function checked(value, failure)
  if failure then error(failure, 3) end
  return value
end

local function text(value, what)
  if type(value) ~= "string" and type(value) ~= "number" then
    error(what .. " must be a string, not " .. type(value), 3)
  end
  return tostring(value)
end

function cas.command(name, description, handler)
  name, description = text(name, "the name"), text(description, "the description")
  if type(handler) ~= "function" then error("usage: cas.command(name, description, function)", 2) end
  if replies then error("cas.command works only while the script loads", 2) end
  if not handlers[name] then names[#names + 1] = name end
  handlers[name], descriptions[name] = handler, description
end

function cas.reply(reply)
  reply = text(reply, "the reply")
  if replies then replies[#replies + 1] = reply end
end

function cas.workspaces()
  local tabs = replies and checked(host.tabs()) or {}
  for _, tab in ipairs(tabs) do
    tab.content, tab.active = checked(host.read(tab.id)), nil
  end
  return tabs
end

function cas.active()
  for _, tab in ipairs(replies and checked(host.tabs()) or {}) do
    if tab.active then
      tab.content, tab.active = checked(host.read(tab.id)), nil
      return tab
    end
  end
  return nil
end

-- The brackets keep these from being tail calls, which would lose the script's line.
function cas.create(title, kind, content)
  return (checked(host.create(text(title, "the title"), text(kind, "the type"), text(content, "the content"))))
end

function cas.update(id, content)
  checked(host.update(text(id, "the id"), text(content, "the content")))
end

function cas.ask(prompt)
  return (checked(host.ask(text(prompt, "the prompt"))))
end

local function load(script)
  local ok, failure = pcall(script)
  if not ok then return false, tostring(failure) end
  local listed = {}
  for at, name in ipairs(names) do
    listed[2 * at - 1], listed[2 * at] = name, descriptions[name]
  end
  return true, listed
end

local function run(name, rest)
  replies = {}
  local ok, result = pcall(handlers[name], rest)
  local said = replies
  replies = nil
  if not ok then return false, tostring(result) end
  if #said == 0 and type(result) == "string" then return true, result end
  return true, concat(said, "\n")
end

return load, run
