-- Denies dangerous shell commands, and has you asked before risky ones.
--
-- This is only a second net, which catches a model's mistakes. The sandbox is the protection: a
-- command can always be spelt so that no list of words matches it.
--
-- cas: steer = ["tool-call"]

cas.setting("deny", "list", { "sudo", "mkfs", "rm -rf /", "rm -rf ~", "git push --force", "git push -f" },
  "Commands with these words are denied")
cas.setting("ask", "list", { "rm -rf", "git push", "git reset --hard", "git clean", "npm publish" },
  "Commands with these words need your approval")

-- Puts one space around each word, so that "sudo" does not match "sudoku".
local function spaced(text)
  return ((" " .. text .. " "):gsub("[%s;&|()`'\"]+", " "))
end

local function first_match(command, phrases)
  for _, phrase in ipairs(phrases) do
    if spaced(command):find(spaced(phrase), 1, true) then return phrase end
  end
end

cas.on("tool-call", function(call)
  local command, settings = call.arguments.command or "", cas.settings()
  local denied = first_match(command, settings.deny)
  if denied then return { deny = "`" .. denied .. "` is not allowed here" } end
  local risky = first_match(command, settings.ask)
  if risky then return { ask = "`" .. risky .. "` is hard to undo" } end
end, { tools = { "bash" } })
