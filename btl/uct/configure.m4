found_uct=no
