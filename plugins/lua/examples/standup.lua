-- standup: what is done and what is next, from the boxes in the open tabs.

local function section(heading, box)
  cas.reply("## " .. heading)
  local found = false
  for _, tab in ipairs(cas.workspaces()) do
    for line in tab.content:gsub("^\239\187\191", ""):gmatch("[^\r\n]+") do
      local task = line:match("^%s*[-*+] %[" .. box .. "%]%s*(.+)")
      if task then
        cas.reply(("- %s (%s)"):format(task, tab.title))
        found = true
      end
    end
  end
  if not found then cas.reply("Nothing.") end
end

cas.command("standup", "Sum up ticked and unticked boxes for a stand-up", function()
  section("Done", "[xX]")
  cas.reply("")
  section("Next", " ")
end)
