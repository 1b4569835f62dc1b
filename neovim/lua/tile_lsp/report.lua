-- The split that shows the latest report. A compile's listings follow it, folded.
local M = {}

local STAGES = { 'ttir', 'ttgir', 'ptx', 'amdgcn' }
local marks = vim.api.nvim_create_namespace('tile_lsp.report')
local buffer

local function present(value)
  return value ~= vim.NIL and value or nil
end

local function split(text)
  return vim.split((text:gsub('%s+$', '')), '\r?\n')
end

---@return string[] lines, integer[][] folds
local function content(report)
  local lines, folds = split(report.text), {}
  for _, config in ipairs(report.configs) do
    for _, stage in ipairs(STAGES) do
      local listing = present(config.code) and config.code[stage]
      if listing then
        vim.list_extend(lines, #folds == 0 and { '' } or {})
        local first = #lines + 1
        vim.list_extend(lines, split(vim.trim(stage:upper() .. ' ' .. config.name) .. '\n' .. listing))
        table.insert(folds, { first, #lines })
      end
    end
  end
  return lines, folds
end

local function window_of_report()
  if not (buffer and vim.api.nvim_buf_is_loaded(buffer)) then
    buffer = vim.api.nvim_create_buf(false, true)
    vim.bo[buffer].bufhidden = 'wipe'
    vim.bo[buffer].modeline = false -- A kernel can print anything.
    vim.bo[buffer].filetype = 'tilereport'
    vim.api.nvim_buf_set_name(buffer, 'tile-lsp://report')
    vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = buffer, desc = 'Close the report' })
  end
  local window = vim.fn.bufwinid(buffer)
  return window ~= -1 and window or vim.api.nvim_open_win(buffer, false, { split = 'below', win = -1, style = 'minimal' })
end

function M.show(report)
  local lines, folds = content(report)
  local window = window_of_report()
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
  vim.api.nvim_buf_clear_namespace(buffer, marks, 0, -1)
  local verdict = report.ok and 'DiagnosticOk' or 'DiagnosticError'
  vim.api.nvim_buf_set_extmark(buffer, marks, 0, 0, { end_col = #lines[1], hl_group = verdict })
  vim.api.nvim_win_call(window, function()
    vim.cmd('setlocal foldmethod=manual foldenable wrap linebreak breakindent | normal! zEgg')
    for _, fold in ipairs(folds) do
      vim.cmd.fold({ range = fold })
    end
  end)
  local height = vim.api.nvim_win_text_height(window, {}).all
  vim.api.nvim_win_set_height(window, math.min(height, math.floor(vim.o.lines / 2)))
end

return M
