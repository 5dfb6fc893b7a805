---Coroutines, so that a conversation with the server or the user reads from top to bottom.
local M = {}

---Shows a failure in the chat.
---@param failure any a message, or an a3s.RpcError
function M.report(failure)
  local message = type(failure) == "table" and failure.message or tostring(failure)
  require("a3s.ui.transcript").add({ kind = "error", text = message })
  if not require("a3s.ui.panel").is_visible() then
    vim.notify("a3s: " .. message, vim.log.levels.ERROR)
  end
end

---Runs `work`, which may wait. What it raises is reported.
---@param work async fun(...)
function M.spawn(work, ...)
  coroutine.wrap(function(...)
    local ok, failure = pcall(work, ...)
    if not ok then
      M.report(failure)
    end
  end)(...)
end

---Calls `start` with a callback, and returns what that is first called with.
---@async
---@param start fun(done: fun(...))
---@return any ...
function M.await(start)
  local thread, results, suspended = coroutine.running(), nil, false
  start(function(...)
    if not results then
      results = vim.F.pack_len(...)
      if suspended then
        assert(coroutine.resume(thread))
      end
    end
  end)
  if not results then
    suspended = true
    coroutine.yield()
  end
  return vim.F.unpack_len(results)
end

---@async
---@param milliseconds number
function M.sleep(milliseconds)
  M.await(function(done)
    vim.defer_fn(done, milliseconds)
  end)
end

---A function that runs what it is given one at a time, in the order of arrival.
---@return async fun(work: async fun())
function M.lock()
  local line, held = {}, false
  return function(work)
    if held then
      M.await(function(done)
        table.insert(line, done)
      end)
    end
    held = true
    local ok, failure = pcall(work)
    held = #line > 0
    if held then
      vim.schedule(table.remove(line, 1))
    end
    if not ok then
      error(failure, 0)
    end
  end
end

return M
