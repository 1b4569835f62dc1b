-- `:checkhealth tile_lsp`
local server = require('tile_lsp.server')

local M = {}

local health = vim.health
local PATIENCE_MS = 30000

local function how_to_install()
  return {
    ('Run `./dev install` in %s, or `pip install %s` into an environment on PATH.'):format(server.clone, server.clone),
    'Do not install `tile-lsp` from PyPI: that is an unrelated project.',
  }
end

local function check_program(command)
  if vim.fn.executable(command) == 0 then
    health.error(('The server `%s` was not found.'):format(command), how_to_install())
    return false
  end
  local done = vim.system({ command, '--version' }, { text = true }):wait(PATIENCE_MS)
  if done.code ~= 0 then
    local last_line = vim.trim(done.stderr or ''):match('[^\n]*$')
    health.error(('`%s --version` failed: %s'):format(command, last_line), how_to_install())
    return false
  end
  health.ok(('%s at %s'):format(vim.trim(done.stdout), vim.fn.exepath(command)))
  return true
end

---@param client vim.lsp.Client
local function check_triton(client)
  vim.wait(PATIENCE_MS, function()
    return client.initialized or client:is_stopped()
  end)
  local commands = vim.tbl_get(client.server_capabilities or {}, 'executeCommandProvider', 'commands') or {}
  if client.initialized and not vim.list_contains(commands, 'tile-lsp.verdicts') then
    health.error('The server that was started is not the tile-lsp for Triton. Uninstall it, or set `cmd`.', how_to_install())
    return
  end
  local buffer = next(client.attached_buffers)
  local params = buffer and { uri = vim.uri_from_bufnr(buffer) } or vim.empty_dict()
  local answer = client.initialized and client:request_sync('tile-lsp/status', params, PATIENCE_MS)
  local status = answer and answer.result
  if not status then
    health.error('The server does not answer.', 'Its log is ' .. vim.lsp.log.get_filename())
    return
  end
  local checked = status.tritonVersion == 'any' and 'Checking for any Triton: only what every version rejects is an error.'
    or ('Checking for Triton %s.'):format(status.tritonVersion)
  if type(status.installedTriton) ~= 'string' and status.device ~= 'remote' then
    health.warn(('No Triton was found for %s. %s'):format(status.python, checked), {
      'To run kernels, install triton, torch and numpy there.',
      "Or name an interpreter that has them: setup({ settings = { python = '...' } }).",
    })
  else
    health.ok(('%s Kernels run with %s (%s).'):format(checked, status.python, status.device))
  end
end

function M.check()
  health.start('tile-lsp')
  if vim.fn.has('nvim-0.11') == 0 then
    health.error('tile-lsp needs Neovim 0.11 or newer.')
    return
  end
  local config = vim.lsp.config[server.name]
  if vim.lsp.is_enabled and not vim.lsp.is_enabled(server.name) then
    health.warn('It is not enabled.', "Call vim.lsp.enable('tile_lsp') or require('tile_lsp').setup().")
  end
  -- A command that wraps the server, such as `uv run`, has no version of ours to tell.
  if type(config.cmd) == 'table' and config.cmd[2] == '--stdio' and not check_program(config.cmd[1]) then
    return
  end
  local clients = vim.lsp.get_clients({ name = server.name })
  vim.iter(clients):each(check_triton)
  if #clients == 0 then
    local id = vim.lsp.start(vim.tbl_extend('force', config, { root_dir = vim.fn.getcwd() }), { attach = false })
    local client = id and vim.lsp.get_client_by_id(id)
    if client then
      check_triton(client)
      client:stop()
    else
      health.error('The server cannot be started.', how_to_install())
    end
  end
end

return M
