// Calls to the server. Each gives its JSON, which holds `error` if something went wrong, and `unreachable` if none came.

const PATIENCE_S = { model: 10, forecast: 10, table: 180, scan: 600 };
const ANOTHER_MODEL = 409;

/** Fires "replaced" when the server turns out to have another model than the one that it last described. */
export const server = new EventTarget();
let described = {};

export async function getModel() {
  const model = await call("model", {});
  if (!model.error) described = { "Forecog-Model": model.id };
  return model;
}

export function postForecast(request) {
  const headers = { ...described, "Content-Type": "application/json" };
  return call("forecast", { method: "POST", headers, body: JSON.stringify(request) });
}

export async function postFiles(route, files, limits, options = {}) {
  if (files.length >= limits.files || files.reduce((bytes, file) => bytes + file.size + 1024, 0) > limits.bytes) {
    const limit = `${limits.bytes / 2 ** 20} MB and ${limits.files.toLocaleString("en-GB")} files`;
    return { error: `That is over the limit of ${limit}. Compress it with gzip, or keep just this person's part.` };
  }
  const body = new FormData();
  for (const file of files) body.append("file", file);
  for (const [name, value] of Object.entries(options)) body.append(name, value);
  const answer = await call(route, { method: "POST", headers: described, body });
  return answer.unreachable ? { ...answer, error: `${answer.error} If the file has changed, load it again.` } : answer;
}

async function call(route, options) {
  try {
    const response = await fetch(`api/${route}`, { ...options, signal: AbortSignal.timeout(1000 * PATIENCE_S[route]) });
    if (response.status === ANOTHER_MODEL) server.dispatchEvent(new Event("replaced"));
    return await response.json();
  } catch {
    return { error: "forecog does not answer. Check that it is still running in its terminal.", unreachable: true };
  }
}
