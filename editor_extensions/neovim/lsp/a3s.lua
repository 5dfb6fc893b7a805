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

---Those of every source in these lines, in LSP's form.
---@param buf integer
---@param range lsp.Range
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return lsp.Diagnostic[]
local function diagnostics_in(buf, range, encoding)
  local function position(lnum, col)
    local line = vim.api.nvim_buf_get_lines(buf, lnum, lnum + 1, false)[1] or ""
    return { line = lnum, character = vim.str_utfindex(line, encoding, col, false) }
  end
  local found = {}
  for _, each in ipairs(vim.diagnostic.get(buf)) do
    if each.lnum <= range["end"].line and each.end_lnum >= range.start.line then
      local start, stop = position(each.lnum, each.col), position(each.end_lnum, each.end_col)
      table.insert(found, {
        range = { start = start, ["end"] = stop },
        message = each.message,
        source = each.source,
        code = each.code,
      })
    end
  end
  return found
end

---Neovim tells a server only of its own diagnostics, and a3s is to fix those of the others.
---@param client vim.lsp.Client
local function share_diagnostics(client)
  local request = client.request
  function client:request(method, params, ...)
    if method == "textDocument/codeAction" then
      local buf = vim.uri_to_bufnr(params.textDocument.uri)
      local context = { diagnostics = diagnostics_in(buf, params.range, self.offset_encoding) }
      params = vim.tbl_deep_extend("force", params, { context = context })
    end
    return request(self, method, params, ...)
  end
end

---@type vim.lsp.Config
return {
  cmd = function(dispatchers)
    return vim.lsp.rpc.start(require("a3s.config").command("lsp"), dispatchers)
  end,
  root_markers = { ".git" },
  on_init = share_diagnostics,
  commands = { ["a3s.edit"] = edit },
  handlers = { ["window/showMessageRequest"] = ask },
}
