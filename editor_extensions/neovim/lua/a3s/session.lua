---Opens the session that the chat shows: a new one, a saved one or a fork.
local ask = require("a3s.ui.ask")
local panel = require("a3s.ui.panel")
local rpc = require("a3s.rpc")
local server = require("a3s.server")
local state = require("a3s.state")
local task = require("a3s.task")
local transcript = require("a3s.ui.transcript")
local views = require("a3s.ui.views")

local M = {}

local MAX_PAGES = 50
local FORKED = "This is a fork. The original is unchanged."

local in_order = task.lock()
local holder ---@type a3s.Peer? the server in which the session is open

---@return boolean
function M.is_open()
  return state.id ~= nil and holder ~= nil and not holder.stopped
end

---@async
---@param method string
---@param id? string
---@param cwd string
---@return table
local function open(method, id, cwd)
  return server.request(method, { sessionId = id, cwd = cwd, mcpServers = {} })
end

---@param failure any
---@param code integer
local function raise_unless(failure, code)
  if type(failure) ~= "table" or failure.code ~= code then
    error(failure, 0)
  end
end

---Empties the chat, and lets other processes have the session that it showed.
---@async
---@param next_id? string
local function leave(next_id)
  if M.is_open() and state.id ~= next_id then
    server.request("session/close", { sessionId = state.id })
  end
  if state.id then
    transcript.clear()
  end
  state.id, state.title, state.usage, state.commands = nil, nil, nil, nil
  state.following = false
end

---@async
---@param id string
---@param cwd string
---@param opened table the server's reply
---@param choices? table<string, string> to carry over from the last session
local function adopt(id, cwd, opened, choices)
  holder, state.id, state.cwd = server.peer, id, cwd
  state.set_choices(opened.configOptions)
  local is_shared = vim.tbl_get(opened, "_meta", "a3s", "joined")
  for option, value in vim.spairs(not is_shared and choices or {}) do
    if state.choices[option] ~= value then
      local setting = { sessionId = id, configId = option, value = value }
      state.set_choices(server.request("session/set_config_option", setting).configOptions)
    end
  end
  panel.refresh()
end

---@async
---@param words string[]
---@return boolean finished false if the user left it
local function set_up(words)
  local view = server.request("_a3s/command", { words = words }).view
  return views.show(view, { title = "Set-up", run = set_up })
end

---With no model, the set-up comes first: again after a mistake, until it is saved or left.
---@async
local function start_new()
  local cwd, choices = vim.fn.getcwd(), vim.deepcopy(state.choices)
  leave()
  while true do
    local ok, opened = pcall(open, "session/new", nil, cwd)
    if ok then
      return adopt(opened.sessionId, cwd, opened, choices)
    end
    raise_unless(opened, rpc.NO_MODEL)
    local went_well, outcome = pcall(set_up, { "config", "setup" })
    if not went_well then
      task.report(outcome)
    elseif not outcome then
      error(opened)
    end
  end
end

---@async
---@param id string
---@param cwd string
---@param choices? table<string, string>
local function load(id, cwd, choices)
  local ok, failure = pcall(open, "session/resume", id, cwd) -- before the chat is emptied
  if not ok then
    raise_unless(failure, rpc.SESSION_BUSY)
    local question = "That session is open in another a3s process."
    if ask.choose(question, { "Leave it", "Fork it, and go on with the copy here" }) ~= 2 then
      error(question, 0)
    end
    id = open("session/fork", id, cwd).sessionId
  end
  leave(id)
  adopt(id, cwd, open("session/load", id, cwd), choices)
  if not ok then
    transcript.add({ kind = "note", text = FORKED })
  end
end

---Opens a session if none is open. After a crash, that is the one which the chat shows.
---@async
function M.ensure()
  in_order(function()
    if M.is_open() then
      return
    elseif state.title then
      load(state.id, state.cwd, vim.deepcopy(state.choices))
      transcript.add({ kind = "warning", text = "The server was started again." })
    else
      start_new()
    end
  end)
end

---A request about the open session.
---@async
---@param method string
---@param params? table
---@return table
function M.request(method, params)
  M.ensure()
  return server.request(method, vim.tbl_extend("error", { sessionId = state.id }, params or {}))
end

---@async
---@param work async fun()
local function switch(work)
  in_order(function()
    if state.turns > 0 then
      error("A turn is running. Cancel it first.", 0)
    end
    work()
  end)
end

---@async
function M.clear()
  switch(start_new)
end

---@async
---@param cwd? string
---@return table[] sessions newest first
local function saved(cwd)
  local sessions, params = {}, vim.empty_dict()
  params.cwd = cwd
  for _ = 1, MAX_PAGES do
    local page = server.request("session/list", params)
    vim.list_extend(sessions, page.sessions)
    params.cursor = page.nextCursor
    if not params.cursor then
      break
    end
  end
  return sessions
end

---@async
---@return table? session
local function pick()
  local sessions = vim.tbl_filter(function(each)
    return each.sessionId ~= state.id or not M.is_open()
  end, saved(vim.fn.getcwd()))
  if #sessions == 0 then
    error("This folder has no other saved session.", 0)
  end
  local labels = vim.tbl_map(function(each)
    return ("%s  %s"):format(each.updatedAt:sub(1, 10), each.title or "(nothing said yet)")
  end, sessions)
  return sessions[ask.choose("Resume", labels)]
end

---@async
---@param id? string without it, the user picks one of this folder's
function M.resume(id)
  switch(function()
    local function is_wanted(each)
      return each.sessionId == id
    end
    local found = id and (vim.iter(saved()):find(is_wanted) or { sessionId = id }) or pick()
    if found then
      local is_there = found.cwd and vim.uv.fs_stat(found.cwd)
      load(found.sessionId, is_there and found.cwd or vim.fn.getcwd())
    end
  end)
end

---@async
function M.fork()
  M.ensure()
  switch(function()
    local copy = open("session/fork", state.id, state.cwd).sessionId
    load(copy, state.cwd, vim.deepcopy(state.choices))
    transcript.add({ kind = "note", text = FORKED })
  end)
end

---Draws the conversation again, as the server now has it.
---@async
function M.reload()
  switch(function()
    load(state.id, state.cwd)
  end)
end

return M
