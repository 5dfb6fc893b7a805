-- The tests' init.lua: runs each line of stdin as Lua, and stands in for a picker plugin.

function vim.ui.select(items, options, done)
  local labels = vim.tbl_map(options.format_item or tostring, items)
  _G.asked = { prompt = options.prompt, labels = labels }
  _G.answer = function(index)
    done(items[index], index)
  end
end

function vim.ui.input(options, done)
  _G.asked, _G.answer = { prompt = options.prompt, default = options.default, labels = {} }, done
end

_G.notified = {}
function vim.notify(message)
  table.insert(_G.notified, message)
end

function _G.press(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), "t", false)
end

function _G.text_of(buf)
  return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n")
end

-- The bars and the text of the current tab's windows.
function _G.screen()
  local shown = {}
  for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    local options = { winid = win, use_winbar = true, maxwidth = 200 }
    table.insert(shown, vim.api.nvim_eval_statusline(vim.wo[win].winbar, options).str)
    table.insert(shown, text_of(vim.api.nvim_win_get_buf(win)))
  end
  return table.concat(shown, "\n")
end

local partial = ""
vim.fn.stdioopen({
  on_stdin = function(channel, pieces)
    pieces[1] = partial .. pieces[1]
    partial = table.remove(pieces)
    for _, line in ipairs(pieces) do
      local code, arguments = unpack(vim.json.decode(line))
      local ok, value = pcall(function()
        return assert(loadstring(code))(unpack(arguments))
      end)
      vim.fn.chansend(channel, vim.json.encode({ ok = ok, value = value }) .. "\n")
    end
  end,
})
