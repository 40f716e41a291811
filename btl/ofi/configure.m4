found_ofi=no
