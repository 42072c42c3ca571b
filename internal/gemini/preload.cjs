// Loaded into the Gemini CLI before it starts.
if (process.argv.includes("--acp") && require("node:worker_threads").isMainThread) {
  const { stdin } = process;

  // Its input ends when the bridge dies, and by itself it would stay for as long as a request hangs.
  stdin.once("end", () => process.kill(process.pid, "SIGKILL"));

  // It splits all that it has of a message again for each piece that arrives, so it gets whole lines.
  const push = stdin.push.bind(stdin);
  const pieces = [];
  stdin.push = (piece, encoding) => {
    if (!Buffer.isBuffer(piece)) return push(piece, encoding);
    pieces.push(piece);
    return piece.at(-1) === 0x0a ? push(Buffer.concat(pieces.splice(0))) : true;
  };
}
