-- todos: what is left to do in all open tabs. `todos WORD` keeps the lines that have the word.

cas.command("todos", "List unticked boxes, TODOs and FIXMEs in all tabs", function(word)
  local total = 0
  for _, tab in ipairs(cas.workspaces()) do
    local number = 0
    for line in (tab.content:gsub("^\239\187\191", "") .. "\n"):gmatch("(.-)\r?\n") do
      number = number + 1
      local task = line:match("^%s*[-*+] %[ %]%s*(.+)")
        or line:match("%f[%w]TODO%f[%W].*")
        or line:match("%f[%w]FIXME%f[%W].*")
      if task and task:lower():find(word:lower(), 1, true) then
        cas.reply(("- %s:%d: %s"):format(tab.title, number, task))
        total = total + 1
      end
    end
  end
  cas.reply(total == 0 and "Nothing to do." or total .. " to do.")
end)
