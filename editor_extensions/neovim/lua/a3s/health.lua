local config = require("a3s.config")

local M = {}

local TIMEOUT = 20000

---@param command string[]
---@return boolean ok
---@return string output
local function output_of(command)
  local result = vim.system(command, { text = true }):wait(TIMEOUT)
  local output = vim.trim(result.stdout .. result.stderr)
  return result.code == 0, output ~= "" and output or "It ended with code " .. result.code
end

function M.check()
  vim.health.start("a3s")
  if vim.fn.has("nvim-0.12") == 0 then
    return vim.health.error("Neovim 0.12 or later is needed.")
  end
  local found, command = pcall(config.command, "--version")
  if not found then
    return vim.health.error(tostring(command), "Install a3s, or give its path as the option `cmd`.")
  end
  local runs, version = output_of(command)
  if not runs then
    return vim.health.error(version, "Check the option `cmd`.")
  end
  vim.health.ok(("%s at %s"):format(version, vim.fn.exepath(command[1])))

  local usable, report = output_of(config.command("config", "check"))
  if usable then
    vim.health.ok(report)
  else
    vim.health.error(report, "`:A3s` sets up a model, and `:A3s /config` opens the config.")
  end

  if vim.lsp.is_enabled("a3s") then
    vim.health.ok("The language server is enabled.")
  else
    vim.health.info("The language server is not enabled. See :help a3s-lsp")
  end
end

return M
