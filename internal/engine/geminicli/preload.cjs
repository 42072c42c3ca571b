// Loaded into the Gemini CLI before it starts.
if (process.argv.includes("--acp") && require("node:worker_threads").isMainThread) {
  // The CLI's input ends when gemini-consult dies. By itself the CLI would stay for as long as a request hangs.
  process.stdin.once("end", () => process.kill(process.pid, "SIGKILL"));

  // For each session, the CLI asks git whether its folder is a worktree. Our private folder never is, and forking so
  // large a process blocks every other session. So the call fails at once, and the CLI takes that for "no".
  const children = require("node:child_process");
  const spawn = children.spawn;
  children.spawn = (command, args, options) => {
    if (command === "git" && String(args) === "rev-parse,--show-toplevel") {
      throw new Error("not a git repository");
    }
    return spawn(command, args, options);
  };
}
