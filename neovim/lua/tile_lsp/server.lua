local M = {}

M.name = 'tile_lsp'
--- The clone that this plugin lies in.
M.clone = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p:h:h:h:h')

--- The server on PATH, else the one that `./dev install` put in the clone.
--- A project's own `.venv` is not searched: opening a file must not start a program that came with it.
---@return string?
function M.find()
  for _, name in ipairs({ 'tile-lsp', M.clone .. '/.venv/bin/tile-lsp', M.clone .. '/.venv/Scripts/tile-lsp' }) do
    if vim.fn.executable(name) == 1 then
      return vim.fn.exepath(name)
    end
  end
end

return M
