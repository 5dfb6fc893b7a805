---The conversation's entries, and the buffer that shows them.
local entries = require("a3s.ui.entries")
local windows = require("a3s.ui.windows")

local M = {}

local REDRAW_MS = 30

local list = {} ---@type a3s.Entry[]
local by_id = {} ---@type table<string, a3s.Entry>
local stale_from ---@type integer? the first entry that is to be drawn again
local buf = -1

---@return integer[] wins that show the last line, and so are to go on showing it
local function following()
  local last = vim.api.nvim_buf_line_count(buf)
  return vim.tbl_filter(function(win)
    local is_current = win == vim.api.nvim_get_current_win()
    return vim.fn.line(is_current and "." or "w$", win) >= last or vim.fn.line(".", win) == last
  end, vim.fn.win_findbuf(buf))
end

---@param win integer
function M.scroll_to_end(win)
  vim.api.nvim_win_call(win, function()
    vim.fn.cursor(vim.fn.line("$"), math.max(1, #vim.fn.getline("$")))
    vim.fn.winline() -- works out the cursor's row, which Neovim keeps when it resizes the window
  end)
end

---Draws what has changed, now.
function M.flush()
  if not (stale_from and vim.api.nvim_buf_is_loaded(buf)) then
    return
  end
  local first = stale_from == 1 and 0 or list[stale_from].row or vim.api.nvim_buf_line_count(buf)
  local lines = {}
  for n = stale_from, #list do
    local entry, before = list[n], list[n - 1]
    entry.row = first + #lines
    if before and not (entry.kind == "call" and before.kind == "call") then
      table.insert(lines, { "" })
    end
    vim.list_extend(lines, entries.draw(entry))
  end
  stale_from = nil

  local followers, shown, same = following(), vim.api.nvim_buf_get_lines(buf, first, -1, false), 0
  while lines[same + 1] and lines[same + 1][1] == shown[same + 1] and same + 1 < #lines do
    same = same + 1
  end
  local fresh = vim.list_slice(lines, same + 1)
  local texts = vim.tbl_map(function(line)
    return line[1]
  end, fresh)
  windows.fill(buf, first + same, texts)
  for n, line in ipairs(fresh) do
    if line[2] then
      windows.highlight(buf, first + same + n - 1, line[2])
    end
  end
  vim.iter(followers):each(M.scroll_to_end)
end

---@param index integer
local function redraw_from(index)
  if not stale_from then
    vim.defer_fn(M.flush, REDRAW_MS)
  end
  stale_from = math.min(stale_from or index, index)
end

---@param entry a3s.Entry
function M.changed(entry)
  redraw_from(entry.index)
end

---@param entry a3s.Entry
---@return a3s.Entry
function M.add(entry)
  table.insert(list, entry)
  entry.index = #list
  M.changed(entry)
  return entry
end

---The entry with this id, new if need be, for the caller to change.
---@param kind string
---@param id string
---@return a3s.Entry
function M.upsert(kind, id)
  by_id[id] = by_id[id] or M.add({ kind = kind })
  M.changed(by_id[id])
  return by_id[id]
end

---@return a3s.Entry?
function M.last()
  return list[#list]
end

function M.clear()
  list, by_id = {}, {}
  redraw_from(1)
end

---@param line integer from 1
---@return a3s.Entry?
function M.at(line)
  return vim.iter(list):rfind(function(entry)
    return entry.row and entry.row < line
  end)
end

---Makes the buffer, or makes it again after the user has deleted it.
---@return integer buf
function M.create_buffer()
  buf = windows.scratch({}, "markdown")
  stale_from = 1
  M.flush()
  return buf
end

return M
