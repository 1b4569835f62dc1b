"""What an editor asks for. Everything here reads a finished report, and checks nothing again."""
