EXTRA_DIST += test/support/twohost
