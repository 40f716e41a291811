libmpi_abi_la_SOURCES +=
