include test/cuda/driver/driver.mk

CLEANFILES += $(standin) test/cuda/driver/*.o
EXTRA_DIST += $(standin_files)
