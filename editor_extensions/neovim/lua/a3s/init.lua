local M = {}

---Optional: the defaults work without it.
---@param options? a3s.Options
function M.setup(options)
  require("a3s.config").set(options or {})
end

---For a status line: "waiting", "working", "ready", or "" without a session.
---@return string
function M.status()
  return require("a3s.state").activity()
end

return M
