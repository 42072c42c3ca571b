// Loaded into the Gemini CLI before it starts. Its input ends when gemini-consult
// dies, and by itself it would stay for as long as a request hangs.
if (process.argv.includes("--acp") && require("node:worker_threads").isMainThread) {
  process.stdin.once("end", () => process.kill(process.pid, "SIGKILL"));
}
