---Scratch buffers and the windows that show them. Nothing in them is ever run.
local config = require("a3s.config")
local text = require("a3s.text")

local M = {}

for group, link in pairs({
  A3sUser = "Title",
  A3sMuted = "Comment",
  A3sActive = "DiagnosticInfo",
  A3sDone = "DiagnosticOk",
  A3sWarning = "DiagnosticWarn",
  A3sError = "DiagnosticError",
  A3sKey = "Special",
}) do
  vim.api.nvim_set_hl(0, group, { link = link, default = true })
end

M.namespace = vim.api.nvim_create_namespace("a3s")

---@param buf integer
---@param first integer from 0
---@param lines string[] in place of those from `first` on
function M.fill(buf, first, lines)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_clear_namespace(buf, M.namespace, first, -1)
  vim.api.nvim_buf_set_lines(buf, first, -1, false, lines)
  vim.bo[buf].modifiable = false
end

---@param buf integer
---@param row integer from 0
---@param group string
---@param bytes? integer by default, the whole line
function M.highlight(buf, row, group, bytes)
  vim.api.nvim_buf_set_extmark(buf, M.namespace, row, 0, {
    end_col = bytes or #vim.api.nvim_buf_get_lines(buf, row, row + 1, true)[1],
    hl_group = group,
  })
end

---Has colours but no 'filetype', so that no plugin acts on what a model wrote.
---@param lines string[]
---@param language? string
---@return integer buf
function M.scratch(lines, language)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].modeline, vim.bo[buf].bufhidden, vim.bo[buf].undolevels = false, "wipe", -1
  M.fill(buf, 0, lines)
  local parser = language and vim.treesitter.language.get_lang(language)
  if language and not pcall(vim.treesitter.start, buf, parser) then
    vim.bo[buf].syntax = language
  end
  return buf
end

---@param buf integer
---@param action string a name in the option `keys`
---@param callback function|string
---@param modes? string|string[]
function M.map(buf, action, callback, modes)
  local key = config.options.keys[action]
  if key then
    local options = { buffer = buf, nowait = true, desc = "a3s: " .. action }
    vim.keymap.set(modes or "n", key, callback, options)
  end
end

---@param ... string pairs of a name in the option `keys` and what it does
---@return string
function M.hints(...)
  local given, hints = { ... }, {}
  for n = 1, #given, 2 do
    local key = config.options.keys[given[n]]
    hints[#hints + 1] = key and key .. " " .. given[n + 1] or nil
  end
  return table.concat(hints, " · ")
end

---@param win integer
---@param options table<string, any> for this window and buffer only
function M.set(win, options)
  for name, value in pairs(options) do
    vim.wo[win][0][name] = value
  end
end

---@param win integer
function M.for_prose(win)
  M.set(win, {
    number = false,
    relativenumber = false,
    signcolumn = "no",
    foldcolumn = "0",
    statuscolumn = "",
    colorcolumn = "",
    fillchars = "eob: ",
    foldenable = false,
    list = false,
    spell = false,
    conceallevel = 0,
    wrap = true,
    linebreak = true,
    breakindent = true,
    smoothscroll = true,
  })
end

---@param wins integer[]
function M.close(wins)
  for _, win in ipairs(wins) do
    pcall(vim.api.nvim_win_close, win, true) -- it may be gone, or the last one
  end
end

---@param wins integer[] when one closes, so do the others
function M.tie(wins)
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = vim.tbl_map(tostring, wins),
    once = true,
    callback = vim.schedule_wrap(function()
      M.close(wins)
    end),
  })
end

---A floating window, as large as its text needs.
---@param title string
---@param lines string[]
---@param options? { language?: string, footer?: string, nowrap?: boolean }
---@return integer win
---@return integer buf
function M.page(title, lines, options)
  options = options or {}
  local buf, width = M.scratch(lines, options.language), 50
  for _, line in ipairs(vim.list_slice(lines, 1, 1000)) do
    width = math.max(width, vim.api.nvim_strwidth(line) + 1)
  end
  width = math.max(1, math.min(width, vim.o.columns - 4, options.nowrap and width or 100))
  local win = vim.api.nvim_open_win(buf, true, {
    relative = "editor",
    row = 0,
    col = 0,
    width = width,
    height = 1,
    style = "minimal",
    border = vim.o.winborder == "" and "rounded" or nil,
    title = " " .. text.one_line(title) .. " ",
  })
  M.for_prose(win)
  M.set(win, { wrap = not options.nowrap, winbar = "", winfixbuf = true })
  local most = math.max(1, vim.o.lines - 6)
  local needed = vim.api.nvim_win_text_height(win, { max_height = most + 1 }).all
  local height, more = math.min(needed, most), needed > most and " ↓ more ·" or ""
  vim.api.nvim_win_set_config(win, {
    relative = "editor",
    row = (vim.o.lines - height) / 2 - 2,
    col = (vim.o.columns - width) / 2 - 1,
    height = height,
    footer = ("%s %s "):format(more, options.footer or M.hints("close", "close")),
  })
  vim.api.nvim_create_autocmd("WinLeave", {
    buffer = buf,
    callback = vim.schedule_wrap(function()
      M.close({ win })
    end),
  })
  M.map(buf, "close", "<Cmd>close<CR>")
  vim.keymap.set("n", "<Esc>", "<Cmd>close<CR>", { buffer = buf })
  return win, buf
end

return M
