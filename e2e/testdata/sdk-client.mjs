// Uses every tool and the resource through the official TypeScript SDK, which checks
// each message, and each result against its tool's output schema. It is fed to node
// on stdin, in the folder where the SDK is installed, and prints what it saw.
const { pkg, protocol, url, command, cwd } = JSON.parse(process.argv[2]);
const first = pkg === "@modelcontextprotocol/sdk";
const modules = first ? ["/client/index.js", "/client/stdio.js", "/client/streamableHttp.js"] : ["", "/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((path) => import(pkg + path)))));

const client = new sdk.Client({ name: "test", version: "1" }, first ? {} : { versionNegotiation: { mode: { pin: protocol } } });
const seen = { errors: [], progress: [] };
client.onerror = (error) => seen.errors.push(String(error));
await client.connect(
  url ? new sdk.StreamableHTTPClientTransport(new URL(url)) : new sdk.StdioClientTransport({ command, cwd, env: process.env }),
);

const call = async (name, args, options) => {
  const params = { name, arguments: args };
  const result = await (first ? client.callTool(params, undefined, options) : client.callTool(params, options));
  if (result.isError) seen.errors.push(`${name}: ${result.structuredContent.error.kind}`);
  return result.structuredContent;
};

seen.instructions = client.getInstructions();
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
seen.answer = await call(
  "consult_gemini",
  { query: "Is the café's 锁 enough?", files: ["cache.go"] },
  { onprogress: ({ message }) => seen.progress.push(message) },
);
const [template] = (await client.listResourceTemplates()).resourceTemplates;
const uri = template.uriTemplate.replace("{id}", seen.answer.consultation_id);
seen.resource = (await client.readResource({ uri })).contents[0].text;
seen.unknownResource = await client.readResource({ uri: uri + "0" }).catch((error) => error.message);
await call("consult_gemini", { query: " " });
await call("review_changes", {});
await call("gemini_status", {});
await call("toggle_gemini_auto_consult", { enable: false });
await call("clear_gemini_history", {});

console.log(JSON.stringify(seen));
await client.close();
