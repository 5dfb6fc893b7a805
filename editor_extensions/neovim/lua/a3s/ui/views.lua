---Each kind of the server's views, drawn once. A new command needs no code here.
local ask = require("a3s.ui.ask")
local diff = require("a3s.ui.diff")
local task = require("a3s.task")
local text = require("a3s.text")
local transcript = require("a3s.ui.transcript")
local windows = require("a3s.ui.windows")

---@class a3s.Origin the command that a view came from
---@field title string
---@field run async fun(words: string[]): boolean? runs a command that the view offers
---@field again? async fun(): table fetches the view anew

local M = {}

local INLINE_LINES = 8

---Each returns false if the user left without answering.
---@type table<string, async fun(view: table, origin: a3s.Origin): boolean?>
local draw = {}

function draw.document(view, origin)
  local lines, is_markdown = text.lines(view.text), view.format == "markdown"
  if #lines <= INLINE_LINES then
    transcript.add({ kind = is_markdown and "agent" or "note", text = view.text })
  else
    windows.page(origin.title, lines, { language = is_markdown and "markdown" or nil })
  end
end

function draw.diff(view)
  diff.open({ view })
end

---A page on which a line may have a command.
---@param origin a3s.Origin
---@param lines string[]
---@param commands table<integer, string> by line
---@return integer win
---@return integer buf
local function list(origin, lines, commands)
  local footer = next(commands) and windows.hints("details", "choose", "close", "close")
  local win, buf = windows.page(origin.title, lines, { footer = footer, nowrap = true })
  windows.set(win, { cursorline = next(commands) ~= nil })
  windows.map(buf, "details", function()
    local command = commands[vim.fn.line(".")]
    if command then
      windows.close({ win })
      task.spawn(origin.run, text.words(command))
    end
  end)
  return win, buf
end

---@param view table
---@param commands table<integer, string> is filled in
---@return string[] lines
local function lay_out(view, commands)
  local rows = { view.columns }
  for n, row in ipairs(view.rows) do
    rows[n + 1], commands[n + 1] = row.cells, row.command
  end
  return text.columns(rows)
end

function draw.table(view, origin)
  local commands = {}
  local win, buf = list(origin, lay_out(view, commands), commands)
  windows.highlight(buf, 0, "A3sUser")
  vim.fn.cursor(2, 1)
  while view.refresh do
    task.sleep(view.refresh * 1000)
    view = vim.api.nvim_win_is_valid(win) and origin.again() or {}
    if view.rows and vim.api.nvim_win_is_valid(win) then
      windows.fill(buf, 0, lay_out(view, commands))
      windows.highlight(buf, 0, "A3sUser")
    end
  end
end

function draw.tree(view, origin)
  local lines, commands = {}, {}
  for n, node in ipairs(view.nodes) do
    lines[n], commands[n] = ("  "):rep(node.depth) .. text.one_line(node.label), node.command
  end
  list(origin, lines, commands)
end

function draw.picker(view, origin)
  local labels = text.columns(vim.tbl_map(function(choice)
    return { choice.label .. (choice.current and " (current)" or ""), choice.detail }
  end, view.choices))
  local chosen = view.choices[(view.consent and ask.consent or ask.choose)(view.title, labels)]
  return chosen ~= nil and origin.run(text.words(chosen.command))
end

function draw.form(view, origin)
  local words = text.words(view.command)
  transcript.add({ kind = "note", text = view.title })
  for _, field in ipairs(view.fields) do
    local value = ask.input(field)
    if not value then
      return false
    end
    table.insert(words, value)
  end
  return origin.run(words)
end

function draw.link(view)
  if not view.edit then
    transcript.add({ kind = "note", text = view.target })
    if view.target:find("^https?://") then
      vim.ui.open(view.target)
    end
    return
  end
  local buf = vim.fn.bufadd(view.target)
  vim.bo[buf].buflisted = true
  vim.api.nvim_open_win(buf, true, { split = "above", win = vim.fn.win_getid(1) })
end

---Shows a view. A picker or a form is followed to its end.
---@async
---@param view table
---@param origin a3s.Origin
---@return boolean finished false if the user left a question unanswered
function M.show(view, origin)
  if not draw[view.type] then
    error(("This plugin is too old to show a %s. Update it."):format(view.type), 0)
  end
  return draw[view.type](view, origin) ~= false
end

return M
