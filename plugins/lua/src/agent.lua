-- The functions of `cas` that add tools and hooks, and those of `core` that run them.

-- `declared` has each event that the script's comments list, with whether it steers that event.
local core, declared = ...
local array, encode, fields, text = core.array, core.encode, core.fields, core.text
-- A script may replace any global.
local error, ipairs, next, pairs, type = error, ipairs, next, pairs, type

local tools_by_name, hooks_by_event = {}, {}
core.tools, core.hooks = {}, {}

function cas.tool(name, description, schema, handler)
  name, description = text(name, "the name"), text(description, "the description")
  if type(handler) ~= "function" then error("usage: cas.tool(name, description, schema, function)") end
  if not core.is_loading() then error("cas.tool works only while the script loads") end
  if schema == nil or (type(schema) == "table" and next(schema) == nil) then
    schema = { type = "object", properties = {} }
  end
  local parameters = type(schema) == "table" and encode(schema) or text(schema, "the schema")
  local tool = { name = name, description = description, parameters = parameters, handler = handler }
  core.tools[#core.tools + 1], tools_by_name[name] = tool, tool
end

-- Returns a message, or nil and the tool's output.
function core.tool(name, arguments)
  local failure, output, said = core.handle(function()
    local result = tools_by_name[name].handler(fields(arguments))
    if type(result) == "table" then return { data = encode(result) } end
    return { text = result ~= nil and text(result, "a tool's result") or nil }
  end)
  if failure then return failure end
  output.text = output.text or said or ""
  return nil, output
end

local function contains(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then return true end
  end
  return false
end

function cas.on(event, handler, options)
  event = text(event, "the event")
  if type(handler) ~= "function" or (options ~= nil and type(options) ~= "table") then
    error('usage: cas.on(event, function) or cas.on(event, function, { tools = { "bash" } })')
  end
  if not core.is_loading() then error("cas.on works only while the script loads") end
  if declared[event] == nil then
    local list = '["' .. event .. '"]'
    error("the event is not declared; add the line `-- cas: watch = " .. list
      .. "`, or `-- cas: steer = " .. list .. "` to return a verdict")
  end
  local tools = core.texts(options and options.tools or {}, "the tools")
  local hook = hooks_by_event[event]
  if not hook then
    hook = { event = event, steer = declared[event], tools = {}, handlers = {} }
    core.hooks[#core.hooks + 1], hooks_by_event[event] = hook, hook
  end
  hook.handlers[#hook.handlers + 1] = { run = handler, tools = tools }
  -- The host has one filter for the event, which must let through what any handler wants.
  if #tools == 0 then hook.is_unfiltered, hook.tools = true, {} end
  for _, tool in ipairs(hook.is_unfiltered and {} or tools) do
    if not contains(hook.tools, tool) then hook.tools[#hook.tools + 1] = tool end
  end
end

-- The fields whose texts add up, each with what goes between two of them.
local SEPARATORS = { ask = "; ", context = "\n\n", notice = "\n" }

-- Adds one handler's verdict to the merged one. Later handlers see what it has rewritten.
local function merge(merged, verdict, event)
  for field, value in pairs(verdict) do
    if SEPARATORS[field] then
      value = text(value, "`" .. field .. "`")
      merged[field] = merged[field] and merged[field] .. SEPARATORS[field] .. value or value
    elseif field == "instructions" then
      local all = merged.instructions or array()
      for _, item in ipairs(core.texts(value, "`instructions`")) do all[#all + 1] = item end
      merged.instructions = all
    else
      local is_list = (field == "tools" or field == "messages") and type(value) == "table"
      merged[field], event[field] = is_list and array(value) or value, value
    end
  end
end

local function run_handlers(event)
  local merged = {}
  for _, handler in ipairs(hooks_by_event[event.event].handlers) do
    local verdict = (#handler.tools == 0 or contains(handler.tools, event.tool)) and handler.run(event)
    if verdict and type(verdict) ~= "table" then
      error('a handler must return nothing, or a table such as { deny = "why" }')
    end
    merge(merged, verdict or {}, event)
    if merged.deny or merged.continue or merged.summary then break end
  end
  return encode(merged)
end

-- Returns a message, or nil and the verdict as JSON.
function core.hook(json)
  local failure, verdict = core.handle(function() return run_handlers(fields(json)) end)
  return failure, verdict
end
