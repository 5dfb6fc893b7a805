---The agent's view of buffers. Only unsaved text goes through here: the server reads and writes
---every other file itself, byte for byte, and the buffer is then reloaded.
local rpc = require("a3s.rpc")
local text = require("a3s.text")

local M = {}

---@param buf integer
---@return boolean
function M.is_file(buf)
  return vim.api.nvim_buf_is_loaded(buf)
    and vim.bo[buf].buftype == ""
    and vim.api.nvim_buf_get_name(buf) ~= ""
end

---@param path string with no symbolic links in it
---@return integer buf or raises
local function unsaved_buffer(path)
  for _, buf in ipairs(vim.tbl_filter(M.is_file, vim.api.nvim_list_bufs())) do
    if vim.bo[buf].modified and vim.fn.resolve(vim.api.nvim_buf_get_name(buf)) == path then
      return buf
    end
  end
  error({ code = rpc.NOT_FOUND, message = "No buffer has unsaved changes to " .. path })
end

---@param lines string[]
---@return string
local function joined(lines)
  return table.concat(lines, "\n") .. "\n"
end

---@param params { path: string }
---@return { content: string }
function M.read(params)
  local buf = unsaved_buffer(params.path)
  local content = text.checked(joined(vim.api.nvim_buf_get_lines(buf, 0, -1, true)))
  vim.b[buf].a3s_read_at = vim.b[buf].changedtick
  return { content = vim.bo[buf].endofline and content or content:sub(1, -2) }
end

---Touches only the lines that differ, so that marks, folds and the cursor stay.
---@param buf integer
---@param new string[]
local function change_to(buf, new)
  local old = vim.api.nvim_buf_get_lines(buf, 0, -1, true)
  local hunks = vim.text.diff(joined(old), joined(new), { result_type = "indices" })
  for hunk in vim.iter(hunks):rev() do
    local old_start, removed, new_start, added = unpack(hunk)
    local first = removed == 0 and old_start or old_start - 1
    local lines = vim.list_slice(new, new_start, new_start + added - 1)
    vim.api.nvim_buf_set_lines(buf, first, first + removed, true, lines)
  end
end

---Saves too, because the agent's commands see only the disk.
---@param params { path: string, content: string }
function M.write(params)
  local buf = unsaved_buffer(params.path)
  if vim.b[buf].a3s_read_at ~= vim.b[buf].changedtick then
    error("it has unsaved changes that you have not seen. Ask the user to save it", 0)
  end
  vim.api.nvim_buf_call(buf, function()
    vim.cmd("let &l:undolevels = &l:undolevels") -- one `u` takes back just this edit
    change_to(buf, text.lines(params.content))
    vim.bo.endofline = vim.endswith(params.content, "\n")
    vim.cmd("silent write")
  end)
  if vim.bo[buf].modified then
    error("the buffer has the change, but it was not saved", 0)
  end
end

---Catches up with what the agent changed on disk, without obeying a modeline that it wrote.
function M.reload()
  for _, buf in ipairs(vim.tbl_filter(M.is_file, vim.api.nvim_list_bufs())) do
    if not vim.bo[buf].modified and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) then
      local modeline = vim.bo[buf].modeline
      vim.bo[buf].modeline = false
      vim.cmd("silent! checktime " .. buf)
      vim.bo[buf].modeline = modeline
    end
  end
end

return M
