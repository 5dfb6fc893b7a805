-- A language server attaches only to a buffer that has a file type.
vim.filetype.add({ filename = { ["config.acl"] = "hcl" } })
