-- toc: the headings of the active tab.

cas.command("toc", "Show the table of contents of the active tab", function()
  local tab = cas.active()
  if not tab then return cas.reply("No tab is open.") end

  local fence, found = nil, false
  for line in tab.content:gsub("^\239\187\191", ""):gmatch("[^\r\n]+") do
    local mark = line:match("^%s*(```+)") or line:match("^%s*(~~~+)")
    local hashes, title = line:match("^(#+)%s+(.-)%s*$")
    if fence then
      -- In a code block, a line that starts with # is a comment.
      if mark and mark:find(fence, 1, true) then fence = nil end
    elseif mark then
      fence = mark
    elseif hashes and #hashes <= 6 then
      cas.reply(("  "):rep(#hashes - 1) .. "- " .. title:gsub("%s+#+$", ""))
      found = true
    end
  end
  if not found then cas.reply(tab.title .. " has no headings.") end
end)
