---From each `session/update` to the state and the transcript.
local buffers = require("a3s.buffers")
local context = require("a3s.context")
local panel = require("a3s.ui.panel")
local state = require("a3s.state")
local transcript = require("a3s.ui.transcript")

local M = {}

---@type table<string, fun(update: table)>
local on = {}

local COMPACTION = {
  in_progress = "Summarising the conversation…",
  completed = "The conversation was summarised.",
}

---@param kind string
---@return fun(update: table)
local function chunks(kind)
  return function(update)
    local block, entry = update.content, transcript.last()
    if not (entry and entry.kind == kind and entry.id == update.messageId) then
      entry = transcript.add({ kind = kind, id = update.messageId, text = "", attached = {} })
    end
    if block.type == "text" then
      entry.arrived = entry.arrived or {}
      table.insert(entry.arrived, block.text)
    else
      local uri = block.uri or vim.tbl_get(block, "resource", "uri")
      table.insert(entry.attached, uri and context.label(uri) or block.type)
    end
    transcript.changed(entry)
  end
end

on.user_message_chunk = chunks("user")
on.agent_message_chunk = chunks("agent")
on.agent_thought_chunk = chunks("thought")

function on.tool_call(update)
  local entry = transcript.upsert("call", update.toolCallId)
  entry.call = vim.tbl_deep_extend("force", entry.call or {}, update)
  if state.own_command and vim.tbl_get(update, "rawInput", "command") == state.own_command then
    entry.by_user = true
  end
  local is_live = state.turns > 0 or state.following
  if is_live and (update.status == "completed" or update.status == "failed") then
    buffers.reload()
  end
end

on.tool_call_update = on.tool_call

function on.plan(update)
  transcript.add({ kind = "plan", steps = update.entries })
end

function on.notice(update)
  local kind = (update.severity == "warning" or update.severity == "error") and update.severity
  local text = table.concat({ update.title, update.description }, "\n")
  transcript.add({ kind = kind or "note", text = text })
end

function on.compaction_update(update)
  transcript.upsert("note", update.compactionId).text = COMPACTION[update.status]
    or vim.trim("The conversation was not summarised. " .. (update.error or ""))
end

function on.available_commands_update(update)
  state.commands = {}
  for _, command in ipairs(update.availableCommands) do
    state.commands[command.name] = command
  end
end

function on.config_option_update(update)
  state.set_choices(update.configOptions)
end

function on.session_info_update(update)
  state.title = update.title or state.title
  local working = vim.tbl_get(update, "_meta", "a3s", "working")
  if working ~= nil then
    state.following = working
  end
end

function on.usage_update(update)
  state.usage = update
end

---@param params { update: table }
function M.apply(params)
  local kind = params.update.sessionUpdate
  if on[kind] then
    on[kind](params.update)
    if not vim.endswith(kind, "_chunk") then
      panel.refresh()
    end
  end
end

return M
