-- Runs a check when the agent has changed files, and has the agent go on until the check passes.
-- Set the check with: cas plugin config until-green.lua check "cargo test"
--
-- cas: steer = ["turn-end"]
-- cas: shell = true
-- cas: screen = true

cas.setting("check", "string", "make test", "The command that must pass")
cas.setting("tries", "integer", 5, "How often the agent may try again in one turn")

cas.on("turn-end", function(turn)
  if turn.outcome ~= "done" or #turn.changed == 0 then return end
  local settings = cas.settings()
  local output, status = cas.shell(settings.check)
  if status == 0 then
    cas.status("check", "check passes", "good")
    return
  end
  cas.status("check", "check fails", "bad")
  if turn.continuations >= settings.tries then
    return { notice = "`" .. settings.check .. "` still fails, and no try is left." }
  end
  return { continue = "`" .. settings.check .. "` fails. Fix the cause, and do not weaken the check.\n\n" .. output }
end)
