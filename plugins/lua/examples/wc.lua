-- wc: the size of the active tab. `wc all` counts every open tab.

local function count(text, pattern)
  return select(2, text:gsub(pattern, ""))
end

local function measure(tab)
  local text = tab.content:gsub("^\239\187\191", "")
  local lines = count(text, "\n") + (text:find("[^\n]$") and 1 or 0)
  -- Every byte of UTF-8 that does not go on from the one before starts a character.
  local characters = count(text, "[^\128-\191]")
  return ("%s: %d lines, %d words, %d characters"):format(tab.title, lines, count(text, "%S+"), characters)
end

cas.command("wc", "Count the lines, words and characters of a tab", function(args)
  local tabs = args:lower() == "all" and cas.workspaces() or { cas.active() }
  if #tabs == 0 then cas.reply("No tab is open.") end
  for _, tab in ipairs(tabs) do
    cas.reply(measure(tab))
  end
end)
