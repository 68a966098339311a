"""How to start a Chromium that reaches nothing but loopback."""

import os
import shutil

CHROMIUM = shutil.which("chromium")


def flags(directory):
    return [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE 127.0.0.2",
        f"--user-data-dir={directory}/profile",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
