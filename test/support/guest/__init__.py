"""The guests of test/support/soft-roce."""
