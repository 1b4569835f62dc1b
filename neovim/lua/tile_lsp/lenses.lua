-- Neovim 0.12 keeps lenses current by itself. In 0.11 they are asked for here.
local server = require('tile_lsp.server')

local M = {}

-- `vim.lsp.codelens.refresh` drops a request while an earlier one is under way, which leaves old verdicts up.
local function refresh(buffer)
  local client = vim.lsp.get_clients({ bufnr = buffer, name = server.name })[1]
  if client and vim.b[buffer].tile_lsp_lenses then
    local params = { textDocument = vim.lsp.util.make_text_document_params(buffer) }
    client:request('textDocument/codeLens', params, vim.lsp.codelens.on_codelens, buffer)
  end
end

function M.enable(buffer)
  if vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
    return
  end
  vim.b[buffer].tile_lsp_lenses = true
  vim.api.nvim_create_autocmd('LspNotify', {
    group = vim.api.nvim_create_augroup('tile_lsp.lenses', {}),
    callback = function(event)
      if event.data.method == 'textDocument/didChange' then
        refresh(vim.uri_to_bufnr(event.data.params.textDocument.uri))
      end
    end,
  })
  refresh(buffer)
end

function M.on_refresh(_, _, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for buffer in pairs(client and client.attached_buffers or {}) do
    refresh(buffer)
  end
  return vim.NIL
end

return M
