// Loaded into the Gemini CLI. Its standard input ends when the bridge dies, and
// by itself the CLI would stay for as long as a request hangs.
if (process.argv.includes("--acp") && require("node:worker_threads").isMainThread) {
  process.stdin.once("end", () => process.kill(process.pid, "SIGKILL"));
}
