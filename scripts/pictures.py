#!/usr/bin/env python3
"""Make the pictures in docs/images from the real program.

Usage: scripts/pictures.py PATH_TO_GEMINI_CONSULT

The script reviews a small example change, once in a terminal and once on a pull request in a real Gitea.
The model is a scripted server on loopback, so no key is needed. Everything runs in a temporary home folder.
It needs git, tmux, chromium and gitea on PATH.
"""

import base64
import contextlib
import html
import http.server
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
MODEL = "scripted-model"
PASSWORD = "only-for-these-pictures"

BEFORE = """package shop

// PageSize is the number of orders on one page.
const PageSize = 20

// Page returns the orders on the given page. The first page is 0.
func Page(orders []Order, page int) []Order {
\tstart := min(page*PageSize, len(orders))
\tend := min(start+PageSize, len(orders))
\treturn orders[start:end]
}
"""
AFTER = BEFORE + """
// PageCount returns how many pages the orders fill.
func PageCount(orders []Order) int {
\treturn len(orders) / PageSize
}
"""
REVIEW = {
    "summary": "Adds PageCount for the order list. It miscounts a partly filled last page.",
    "findings": [{
        "path": "orders.go",
        "line": 15,
        "quote": "\treturn len(orders) / PageSize",
        "severity": "high",
        "title": "The last page is lost unless it is full",
        "body": "Integer division rounds down. With 45 orders, PageCount returns 2, so the last 5 orders "
                "are never shown. Round up instead.",
        "suggestion": "\treturn (len(orders) + PageSize - 1) / PageSize",
    }],
}


class ScriptedModel(http.server.BaseHTTPRequestHandler):
    """Answers like the Gemini API. It counts four bytes as one token."""

    def answer(self, prompt):
        """Return the review. If the prompt asks to check the findings, confirm each of them."""
        ids = re.findall(r'<candidate id="(\w+)">', prompt)
        verdicts = [{"id": id, "verdict": "confirmed", "reason": "45 / 20 is 2."} for id in ids]
        return "```json\n" + json.dumps({"verdicts": verdicts} if ids else REVIEW) + "\n```"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        parts = [part for turn in json.loads(body)["contents"] for part in turn["parts"]]
        text = self.answer("\n".join(part.get("text", "") for part in parts))
        event = {
            "candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": len(body) // 4, "candidatesTokenCount": len(text) // 4},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *args):
        pass


class Example:
    """A git repository with the buggy change uncommitted, in a home folder of its own."""

    def __init__(self, home, program, model=ScriptedModel):
        api = http.server.ThreadingHTTPServer(("127.0.0.1", 0), model)
        threading.Thread(target=api.serve_forever, daemon=True).start()
        self.home, self.repo = home, home / "shop"
        self.repo.mkdir()
        (home / "bin").mkdir()
        shutil.copy(program, home / "bin" / "gemini-consult")
        (home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
        self.env = {
            "PATH": f"{home / 'bin'}:{os.environ['PATH']}", "HOME": str(home), "USER": "ada", "LANG": "C.UTF-8",
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{api.server_port}", "GEMINI_API_KEY": "dummy-key",
            "GEMINI_ENGINE": "api", "GEMINI_MODEL": MODEL, "GEMINI_RATE_LIMIT": "0",
        }
        (self.repo / "orders.go").write_text(BEFORE)
        self.run("git", "init", "--initial-branch=main")
        self.run("git", "add", ".")
        self.run("git", "commit", "-m", "List orders by page")
        (self.repo / "orders.go").write_text(AFTER)

    def run(self, *command):
        done = subprocess.run(command, cwd=self.repo, env=self.env, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=120)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def screen(self, command):
        """Run a shell command in a terminal of 80 columns, and return the screen with its colour codes."""
        tmux = ["tmux", "-u", "-S", str(self.home / "tmux")]
        self.run(*tmux, "new-session", "-d", "-x", "80", "-y", "60", f"{command}; tmux wait-for -S done; sleep 60")
        try:
            self.run(*tmux, "wait-for", "done")
            return self.run(*tmux, "capture-pane", "-p", "-e").rstrip()
        finally:
            self.run(*tmux, "kill-server")

    def photograph(self, address, name, width, height):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium's sandbox refuses to run as root.
        self.run("chromium", "--headless", *sandbox, "--disable-background-networking", "--hide-scrollbars",
                 "--disable-lcd-text", "--virtual-time-budget=5000", f"--window-size={width},{height}",
                 f"--screenshot={IMAGES / name}", address)


def to_html(screen):
    """Turn the terminal's codes for bold, dim and the basic colours into HTML."""
    colours = {31: "#ff7b72", 32: "#56d364", 33: "#e3b341", 34: "#79c0ff", 35: "#d2a8ff", 36: "#76e3ea", 39: "inherit"}
    styles = {1: {"font-weight": "bold"}, 2: {"opacity": ".65"}, 22: {"font-weight": "normal", "opacity": "1"}}
    styles |= {code: {"color": colour} for code, colour in colours.items()}
    style, spans = {}, []
    for codes, text in re.findall(r"\x1b\[([\d;]*)m([^\x1b]*)", "\x1b[0m" + screen):
        for code in map(int, (codes or "0").split(";")):
            style = style | styles.get(code, {}) if code else {}
        css = ";".join(f"{name}:{value}" for name, value in style.items())
        spans.append(f'<span style="{css}">{html.escape(text)}</span>')
    return "".join(spans)


def picture_terminal(example):
    screen = "$ gemini-consult review\n" + example.screen("gemini-consult review")
    page = example.home / "terminal.html"
    page.write_text('<meta charset="utf-8"><body style="margin:20px;background:#0d1117;color:#e6edf3">'
                    f'<pre style="font:15px/21px \'DejaVu Sans Mono\',monospace">{to_html(screen)}</pre>')
    example.photograph(page.as_uri(), "review-terminal.png", 765, 21 * len(screen.splitlines()) + 40)


@contextlib.contextmanager
def gitea(example):
    """Run a Gitea with the users ada and reviewer, and yield its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, folder = f"http://127.0.0.1:{port}", example.home / "gitea"
    # Gitea takes its templates from this folder. This one hides the parts of the page around the conversation.
    (folder / "custom/templates/custom").mkdir(parents=True)
    (folder / "custom/templates/custom/header.tmpl").write_text(
        "<style>#navbar, .secondary-nav, .issue-content-right, .pull-merge-box, .page-footer, .warning.message"
        "{display: none !important} .issue-content-left {width: 100% !important; margin: 0 !important}"
        "body {padding-top: 16px}</style>")
    (folder / "app.ini").write_text(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n"
        f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {address}/\n"
        "OFFLINE_MODE = true\nDISABLE_SSH = true\n"
        "[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n")
    command = ["gitea", "--work-path", str(folder), "--config", str(folder / "app.ini")]
    example.run(*command, "migrate")
    for user in "ada", "reviewer":
        example.run(*command, "admin", "user", "create", "--username", user, "--password", PASSWORD,
                    "--email", f"{user}@example.com", "--must-change-password=false")
    server = subprocess.Popen([*command, "web"], env=example.env, stdout=subprocess.DEVNULL)
    try:
        yield address
    finally:
        server.kill()
        server.wait()


def call(user, method, address, body):
    """Call Gitea's API. Retry for a minute, because Gitea starts and takes in a push in the background."""
    login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    request = urllib.request.Request(address, json.dumps(body).encode(), headers, method=method)
    deadline = time.monotonic() + 60
    while True:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return json.loads(response.read() or "null")
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def picture_pull_request(example):
    title = "Count the pages of the order list"
    example.run("git", "switch", "--create", "page-count")
    example.run("git", "commit", "--all", "-m", title)
    with gitea(example) as address:
        api = f"{address}/api/v1"
        call("ada", "POST", f"{api}/user/repos", {"name": "shop"})
        call("ada", "PUT", f"{api}/repos/ada/shop/collaborators/reviewer", {"permission": "write"})
        example.run("git", "push", address.replace("://", f"://ada:{PASSWORD}@") + "/ada/shop.git", "--all")
        call("ada", "POST", f"{api}/repos/ada/shop/pulls",
             {"title": title, "body": "The pager needs to know where to stop.", "base": "main", "head": "page-count"})
        scopes = ["read:user", "read:organization", "write:repository", "write:issue"]
        token = call("reviewer", "POST", f"{api}/users/reviewer/tokens", {"name": "review", "scopes": scopes})
        example.env |= {"GITEA_URL": address, "GITEA_TOKEN": token["sha1"], "GITEA_REPOSITORY": "ada/shop"}
        print(example.screen("gemini-consult review --pr 1 --post"))
        example.photograph(f"{address}/ada/shop/pulls/1", "review-pull-request.png", 860, 1194)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for tool in "git", "tmux", "chromium", "gitea":
        if not shutil.which(tool):
            sys.exit(f"{tool} is not on PATH")
    with tempfile.TemporaryDirectory() as home:
        example = Example(Path(home), sys.argv[1])
        picture_terminal(example)
        picture_pull_request(example)


if __name__ == "__main__":
    main()
