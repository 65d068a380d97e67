"""Run the tests on a Windows Python under Wine."""
