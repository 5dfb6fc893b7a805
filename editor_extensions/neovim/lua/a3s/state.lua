---What is known about the one session that the chat shows.
---@class a3s.State
---@field id? string
---@field cwd? string
---@field title? string set once something has been said
---@field own_command? string the one begun with `!`, while it runs
---@field usage? { used: integer, size: integer, cost?: { amount: number } }
---@field commands? table<string, table> the server's, once it has announced them
local M = {
  choices = {}, ---@type table<string, string> mode, model and effort
  attachments = {}, ---@type a3s.Attachment[] for the next message
  waiting = {}, ---@type a3s.Waiting[] approvals and questions, oldest first
  turns = 0, -- that have not ended
  following = false, -- a turn that another client started
}

---@return string
function M.activity()
  local works = M.turns > 0 or M.following
  return #M.waiting > 0 and "waiting" or works and "working" or M.id and "ready" or ""
end

---@param options table[] ACP config options
function M.set_choices(options)
  for _, option in ipairs(options) do
    M.choices[option.id] = option.currentValue
  end
end

return M
