syntax match tileReportHeading /\v(^\n)@2<=\u.*$/
syntax match tileReportFault /\v^\l[a-z ]* at line \d+[^:]*:/
syntax match tileReportAside /\v^(note:|  # tile-lsp:).*$/

highlight default link tileReportHeading Title
highlight default link tileReportFault DiagnosticError
highlight default link tileReportAside Comment
