"""What an editor asks for. Everything here starts from a finished report, and changes nothing in it."""
