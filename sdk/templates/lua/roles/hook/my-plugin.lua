-- cas: steer = ["tool-call"]

cas.setting("word", "string", "sudo", "Commands with this word are denied")

cas.on("tool-call", function(call)
  local word = cas.settings().word
  if call.arguments.command:find(word, 1, true) then return { deny = word .. " is not allowed" } end
end, { tools = { "bash" } })
