---@class a3s.Options
---@field cmd? string[] `a3s code`, with any flags
---@field width? number of the chat: columns, or below 1 a share of the screen
---@field keys? table<string, string|false>

local M = {}

local defaults = {
  cmd = { "a3s", "code" },
  width = 0.4,
  keys = {
    send = "<CR>",
    new_line = "<C-j>",
    cancel = "<C-c>",
    details = "<CR>",
    close = "q",
    accept = "ga",
    always = "gA",
    reject = "gr",
    explain = "gm",
  },
}

M.options = defaults

---@param given table
---@param known table
local function refuse_unknown(given, known)
  for name in pairs(given) do
    if known[name] == nil then
      error(("a3s: there is no option %s. See :help a3s-options"):format(name), 0)
    end
  end
end

---@param options a3s.Options
function M.set(options)
  refuse_unknown(options, defaults)
  vim.validate("cmd", options.cmd, vim.islist, true, 'a list such as { "a3s", "code" }')
  vim.validate("width", options.width, "number", true)
  vim.validate("keys", options.keys, "table", true)
  refuse_unknown(options.keys or {}, defaults.keys)
  M.options = vim.tbl_deep_extend("force", defaults, options)
end

---The command line of `a3s code ...`. Raises if the program is missing.
---@param ... string
---@return string[]
function M.command(...)
  local command = vim.list_extend(vim.deepcopy(M.options.cmd), { ... })
  command[1] = vim.fs.normalize(command[1])
  if vim.fn.executable(command[1]) == 0 then
    error(("Cannot find the program %s. See :help a3s-install"):format(command[1]), 0)
  end
  return command
end

return M
