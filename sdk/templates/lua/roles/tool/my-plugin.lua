local schema = { type = "object", properties = { text = { type = "string" } }, required = { "text" } }

cas.tool("my-plugin", "Counts the words of a text", schema, function(arguments)
  local _, count = arguments.text:gsub("%S+", "")
  return count .. " words"
end)
