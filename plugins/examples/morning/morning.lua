-- Once a day, makes a tab with a summary of the open tabs. It does so at a set hour, or in the
-- first session after that hour.
--
-- cas: watch = ["session-start", "timer"]
-- cas: workspaces = "write"
-- cas: model = 50000
-- cas: state = 1024

cas.setting("hour", "integer", 8, "The hour of the summary, from 0 to 23")

local TITLE = "Morning summary"

local function open_tabs()
  local parts = {}
  for _, tab in ipairs(cas.workspaces()) do
    if tab.title:sub(1, #TITLE) ~= TITLE then
      parts[#parts + 1] = "# " .. tab.title .. "\n" .. tab.content
    end
  end
  return table.concat(parts, "\n\n")
end

-- The delay lets a short `cas -p` end without starting a summary.
cas.on("session-start", function() cas.timer("look", 30) end)

cas.on("timer", function()
  local now = cas.date()
  -- Look again on the next full hour. One long timer would be late after the computer has slept.
  cas.timer("look", 3600 - now.min * 60 - now.sec)
  local today = now.iso:sub(1, 10)
  if now.hour < cas.settings().hour or cas.get("last-day") == today then return end
  local tabs = open_tabs()
  if tabs == "" then return end
  local summary = cas.ask("Summarise these notes, and list what is still to do:\n\n" .. tabs)
  cas.create(TITLE .. " " .. today, "document", summary)
  cas.set("last-day", today)
  return { notice = "Today's summary is ready." }
end)
