---For `vim.lsp.enable("a3s")`.

---LSP has no way to ask for free text, so an edit's instruction is asked for here.
---@param command lsp.Command
---@param context { bufnr: integer, client_id: integer }
local function edit(command, context)
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  local argument = command.arguments[1]
  local function execute()
    local params = { command = command.command, arguments = { argument } }
    client:request("workspace/executeCommand", params, nil, context.bufnr)
  end
  if not vim.endswith(command.title or "", "…") then -- it has one, as from an `a3s:` comment
    return execute()
  end
  vim.ui.input({ prompt = "What is a3s to do with it? " }, function(instruction)
    if instruction then
      argument.instruction = instruction
      execute()
    end
  end)
end

---The built-in picker leaves the screen stale until the next key, which would hide the edit.
---@type lsp.Handler
local function ask(...)
  local answer = vim.lsp.handlers["window/showMessageRequest"](...)
  vim.cmd.redraw()
  return answer
end

---@type vim.lsp.Config
return {
  cmd = function(dispatchers)
    return vim.lsp.rpc.start(require("a3s.config").command("lsp"), dispatchers)
  end,
  root_markers = { ".git" },
  commands = { ["a3s.edit"] = edit },
  handlers = { ["window/showMessageRequest"] = ask },
}
