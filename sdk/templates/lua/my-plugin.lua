cas.command("my-plugin", "Upper-case your words, or else the active tab", function(words)
  if words ~= "" then return cas.reply(words:upper()) end
  local tab = cas.active()
  if not tab then error("no tab is open", 0) end
  cas.reply(tab.content:upper())
end)
