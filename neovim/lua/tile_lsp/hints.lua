-- Neovim's own answer to a refresh leaves out the buffers that are in no window, and those keep their old hints.
-- That is the usual case: the kernel's buffer is hidden while its helper's is edited.
local M = {}

function M.on_refresh(_, _, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for buffer in pairs(client and client.attached_buffers or {}) do
    if vim.lsp.inlay_hint.is_enabled({ bufnr = buffer }) then
      -- Enabling drops what is known of the buffer's hints, and asks again.
      vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
    end
  end
  return vim.NIL
end

return M
