-- Nothing else is loaded until the command is used.
vim.api.nvim_create_user_command("A3s", function(given)
  if vim.fn.has("nvim-0.12") == 0 then
    return vim.notify("a3s needs Neovim 0.12 or later.", vim.log.levels.ERROR)
  end
  local range = given.range > 0 and { given.line1, given.line2 } or nil
  require("a3s.commands").from_ex(vim.trim(given.args), range)
end, {
  desc = "Open the a3s chat, or send it a message or a /command",
  nargs = "*",
  range = true,
  complete = function(lead)
    return vim.tbl_map(function(item)
      return item.word
    end, require("a3s.commands").complete(lead == "" and "/" or lead))
  end,
})
