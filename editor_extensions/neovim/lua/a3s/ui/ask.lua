---`vim.ui`, for tasks. Each gives nil if the user leaves it.
local task = require("a3s.task")
local text = require("a3s.text")
local transcript = require("a3s.ui.transcript")

local M = {}

local LINE_BREAK = "⏎"

---The built-in prompts stop the screen from updating.
local function draw_first()
  transcript.flush()
  vim.cmd.redraw()
end

---@async
---@param prompt string
---@param labels string[]
---@return integer? index
function M.choose(prompt, labels)
  draw_first()
  local options = { prompt = text.one_line(prompt), format_item = text.one_line, kind = "a3s" }
  local _, index = task.await(function(done)
    vim.ui.select(labels, options, vim.schedule_wrap(done))
  end)
  return index
end

---For a question that a stray Enter must not answer.
---@async
---@param prompt string
---@param labels string[]
---@return integer? index
function M.consent(prompt, labels)
  local index = M.choose(prompt, { "Decide later", unpack(labels) })
  return index and index > 1 and index - 1 or nil
end

---@async
---@param field { label: string, default?: string, secret?: boolean }
---@return string?
function M.input(field)
  draw_first()
  local prompt = text.one_line(field.label) .. ": "
  if field.secret then -- vim.ui.input would show it, and keep it in the history
    local ok, secret = pcall(vim.fn.inputsecret, { prompt = prompt, cancelreturn = vim.NIL })
    return ok and secret ~= vim.NIL and secret or nil
  end
  -- An input holds one line, and would turn the default's line breaks into spaces.
  local default, breaks = (field.default or ""):gsub("\r?\n", LINE_BREAK)
  local answer = task.await(function(done)
    vim.ui.input({ prompt = prompt, default = default }, vim.schedule_wrap(done))
  end)
  return answer and breaks > 0 and (answer:gsub(LINE_BREAK, "\n")) or answer
end

return M
