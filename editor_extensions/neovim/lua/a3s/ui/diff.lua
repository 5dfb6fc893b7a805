---Changes in a tab of their own: one file side by side, several as one patch.
local text = require("a3s.text")
local windows = require("a3s.ui.windows")

---@class a3s.Diff
---@field path string
---@field oldText? string absent for a new file
---@field newText string

local M = {}

---@param diffs a3s.Diff[]
---@return string such as "+3 -1"
function M.size(diffs)
  local added, removed = 0, 0
  for _, diff in ipairs(diffs) do
    local hunks = vim.text.diff(diff.oldText or "", diff.newText, { result_type = "indices" })
    for hunk in vim.iter(hunks) do
      added, removed = added + hunk[4], removed + hunk[2]
    end
  end
  return ("+%d -%d"):format(added, removed)
end

---What a buffer's lines would not show.
---@param content string
---@return string
local function line_ends(content)
  return (content:find("\r\n", 1, true) and " [CRLF]" or "")
    .. (content:find("[^\n]$") and " [no final newline]" or "")
end

---@param diff a3s.Diff
---@return integer[] wins
local function side_by_side(diff)
  local language = vim.filetype.match({ filename = diff.path })
  local name = text.for_bar(vim.fn.fnamemodify(diff.path, ":~:."))
  local function side(win, label, content)
    local buf = windows.scratch(text.lines(content), language)
    vim.api.nvim_buf_set_name(buf, ("a3s://%d/%s"):format(buf, label)) -- for the tab line
    vim.api.nvim_win_set_buf(win, buf)
    vim.api.nvim_win_call(win, vim.cmd.diffthis)
    local bar = (" %s: %%<%s%s"):format(label, name, line_ends(content))
    windows.set(
      win,
      { winbar = bar, statusline = " ", number = true, wrap = true, conceallevel = 0 }
    )
    return win
  end

  local left = vim.api.nvim_get_current_win()
  local right = vim.api.nvim_open_win(0, true, { split = "right" })
  return {
    side(left, diff.oldText and "Before" or "Does not exist", diff.oldText or ""),
    side(right, "After", diff.newText),
  }
end

---@param diffs a3s.Diff[]
---@return integer[] wins
local function as_patch(diffs)
  local lines = {}
  for _, diff in ipairs(diffs) do
    local name = text.one_line(vim.fn.fnamemodify(diff.path, ":~:."))
    local hunks = vim.text.diff(diff.oldText or "", diff.newText, { ctxlen = 3 })
    vim.list_extend(lines, { "--- " .. (diff.oldText and name or "/dev/null"), "+++ " .. name })
    vim.list_extend(lines, text.lines(hunks))
  end
  local win, buf = vim.api.nvim_get_current_win(), windows.scratch(lines, "diff")
  vim.api.nvim_buf_set_name(buf, ("a3s://%d/Changes"):format(buf))
  vim.api.nvim_win_set_buf(win, buf)
  local bar = (" %d files: %s"):format(#diffs, M.size(diffs))
  windows.set(win, { winbar = bar, statusline = " ", wrap = true, conceallevel = 0 })
  return { win }
end

---@param diffs a3s.Diff[]
---@param below? integer a buffer to show under them
---@return integer[] wins which close together
function M.open(diffs, below)
  local origin = vim.api.nvim_get_current_win()
  vim.cmd("tab split")
  vim.t.a3s_diff, vim.wo.winfixbuf = true, false
  local wins = #diffs > 1 and as_patch(diffs) or side_by_side(diffs[1])
  if below then
    local under = vim.api.nvim_open_win(below, false, { split = "below", win = -1 })
    windows.for_prose(under)
    windows.set(
      under,
      { winbar = "", statusline = " ", diff = false, scrollbind = false, cursorbind = false }
    )
    local height = vim.api.nvim_win_text_height(under, {}).all
    vim.api.nvim_win_set_height(under, math.min(height, math.floor(vim.o.lines / 2)))
    table.insert(wins, under)
  end
  for _, win in ipairs(wins) do
    windows.map(vim.api.nvim_win_get_buf(win), "close", "<Cmd>tabclose<CR>")
  end
  vim.cmd("silent! normal! gg]c[czz") -- the first change, also if it is in line 1
  windows.tie(wins)
  local tab = vim.api.nvim_get_current_tabpage()
  vim.api.nvim_create_autocmd("TabClosed", {
    callback = function()
      if not vim.api.nvim_tabpage_is_valid(tab) then
        pcall(vim.api.nvim_set_current_win, origin)
        return true
      end
    end,
  })
  return wins
end

return M
