---The `a3s code acp` process: started on first use, and again after it has stopped.
local buffers = require("a3s.buffers")
local config = require("a3s.config")
local rpc = require("a3s.rpc")
local task = require("a3s.task")

local M = {}

---@type a3s.Peer?
M.peer = nil

local handlers = {
  ["session/update"] = require("a3s.updates").apply,
  ["session/request_permission"] = require("a3s.ui.approval").ask,
  ["elicitation/create"] = require("a3s.ui.question").ask,
  ["fs/read_text_file"] = buffers.read,
  ["fs/write_text_file"] = buffers.write,
}

local greeting = {
  protocolVersion = 1,
  clientCapabilities = {
    fs = { readTextFile = true, writeTextFile = true },
    elicitation = { form = vim.empty_dict() },
    session = { notices = vim.empty_dict(), compaction = vim.empty_dict() },
  },
}

local starting = task.lock()

---@async
---@return a3s.Peer
function M.connect()
  starting(function()
    if not M.peer or M.peer.stopped then
      M.peer = rpc.start(config.command("acp"), handlers)
      M.peer:request("initialize", greeting)
    end
  end)
  return M.peer
end

---@async
---@param method string
---@param params table
---@return table
function M.request(method, params)
  return M.connect():request(method, params)
end

return M
