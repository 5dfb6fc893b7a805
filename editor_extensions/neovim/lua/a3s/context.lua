---Lines, files and diagnostics that go with the next message.
local state = require("a3s.state")
local text = require("a3s.text")

---@class a3s.Attachment
---@field uri string
---@field text string

---@alias a3s.Range [integer, integer] the first and the last line

local M = {}

local MAX_BYTES = 2 ^ 20
local SEVERITIES = { "error", "warning", "information", "hint" }

---The current buffer or, from the chat, the one that the user came from.
---@return integer
local function source()
  local windows = { 0, vim.fn.win_getid(vim.fn.winnr("#")) }
  for _, win in ipairs(vim.list_extend(windows, vim.api.nvim_tabpage_list_wins(0))) do
    local buf = vim.api.nvim_win_get_buf(win)
    if vim.bo[buf].buftype == "" then
      return buf
    end
  end
  error("No file is on show to take that from.", 0)
end

---@param buf integer
---@param fragment string
---@param lines string[]
local function attach(buf, fragment, lines)
  local name = vim.api.nvim_buf_get_name(buf)
  local uri = (name == "" and "untitled:" .. buf or vim.uri_from_bufnr(buf)) .. fragment
  local content = table.concat(lines, "\n")
  if #content > MAX_BYTES then
    error("That is over 1 MiB. Attach a range, or name the file in your message.", 0)
  end
  state.attachments = vim.tbl_filter(function(other)
    return other.uri ~= uri
  end, state.attachments)
  table.insert(state.attachments, { uri = uri, text = content })
end

---@param range a3s.Range of the current buffer, of whatever kind
function M.attach_lines(range)
  local buf, first, last = vim.api.nvim_get_current_buf(), unpack(range)
  local fragment = first == last and "#L" .. first or ("#L%d-%d"):format(first, last)
  attach(buf, fragment, vim.api.nvim_buf_get_lines(buf, first - 1, last, true))
end

function M.attach_file()
  local buf = source()
  attach(buf, "", vim.api.nvim_buf_get_lines(buf, 0, -1, true))
end

---@param range? a3s.Range
function M.attach_diagnostics(range)
  local buf = source()
  local found = vim.tbl_filter(function(each)
    return not range or (each.lnum < range[2] and each.end_lnum + 1 >= range[1])
  end, vim.diagnostic.get(buf))
  if #found == 0 then
    error(("There are no diagnostics in %s."):format(range and "those lines" or "this buffer"), 0)
  end
  table.sort(found, function(a, b)
    return a.lnum < b.lnum
  end)
  local lines = vim.tbl_map(function(each)
    local severity = SEVERITIES[each.severity]
    local origin = vim.trim(("%s %s"):format(each.source or "", each.code or ""))
    local line = ("%d:%d: %s: %s"):format(each.lnum + 1, each.col + 1, severity, each.message)
    return origin == "" and line or ("%s (%s)"):format(line, origin)
  end, found)
  attach(buf, "#diagnostics", lines)
end

---@param uri string
---@return string
function M.label(uri)
  return text.one_line(vim.uri_decode(uri:match("[^/]*$")))
end

return M
