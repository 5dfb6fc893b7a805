---Approvals and questions wait here, so that none takes the keys from a user who is typing.
local panel = require("a3s.ui.panel")
local state = require("a3s.state")
local task = require("a3s.task")
local text = require("a3s.text")

---@class a3s.Waiting
---@field show fun()
---@field seen? boolean

local M = {}

---@return boolean shown false if nothing waits
function M.show_next()
  local first = state.waiting[1]
  if first then
    first.seen = true
    first.show()
  end
  return first ~= nil
end

---@return boolean
local function is_due()
  local first = state.waiting[1]
  return first ~= nil and not first.seen and panel.has_focus() and vim.fn.mode(1) == "n"
end

local show_if_due = vim.schedule_wrap(function()
  if is_due() then
    M.show_next()
  end
end)

---Waits for the user's answer.
---@async
---@param subject string
---@param request { on_cancel?: fun() }
---@param show async fun(answer: fun(value: any)) runs each time that the user turns to it
---@return any answer nil if the server withdrew the request
function M.wait(subject, request, show)
  local waiting = {}
  -- SafeState comes only when no typed keys are left to handle.
  local watcher = vim.api.nvim_create_autocmd("SafeState", {
    callback = function()
      if is_due() then
        show_if_due()
      end
    end,
  })
  local answer = task.await(function(done)
    request.on_cancel = done
    function waiting.show()
      task.spawn(show, done)
    end
    table.insert(state.waiting, waiting)
    panel.refresh()
    if not panel.has_focus() then
      vim.notify(
        ("a3s waits for you (:A3s): %.50s"):format(text.one_line(subject)),
        vim.log.levels.WARN
      )
    end
    show_if_due()
  end)
  vim.api.nvim_del_autocmd(watcher)
  state.waiting = vim.tbl_filter(function(other)
    return other ~= waiting
  end, state.waiting)
  panel.refresh()
  return answer
end

return M
