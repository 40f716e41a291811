"""Makes pytest report each test as a line of TAP, which the runner counts."""

lines = []


def pytest_runtest_logreport(report):
    name = report.nodeid.partition("::")[2]
    if report.skipped:
        lines.append(f"ok {name} # SKIP {report.longrepr[2].removeprefix('Skipped: ')}")
    elif report.failed:
        lines.append(f"not ok {name}")
    elif report.when == "call":
        lines.append(f"ok {name}")


def pytest_terminal_summary(terminalreporter):
    for line in lines:
        terminalreporter.write_line(line)
