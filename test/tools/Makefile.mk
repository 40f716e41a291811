check_PROGRAMS += test/tools/exchange
test_tools_exchange_LDADD = libengine.la
