// Calls to the server. Each gives its JSON, which holds `error` if something went wrong.

export const getModel = () => call("api/model", {});

export const postForecast = (request) =>
  call("api/forecast", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) });

export async function postFiles(path, files, limits, options = {}) {
  if (files.length >= limits.files || files.reduce((bytes, file) => bytes + file.size + 1024, 0) > limits.bytes) {
    const limit = `${limits.bytes / 2 ** 20} MB and ${limits.files.toLocaleString("en-GB")} files`;
    return { error: `That is over the limit of ${limit}. Compress it with gzip, or keep just this person's part.` };
  }
  const body = new FormData();
  for (const file of files) body.append("file", file);
  for (const [name, value] of Object.entries(options)) body.append(name, value);
  const answer = await call(path, { method: "POST", body });
  return answer.unreachable ? { error: `${answer.error} If the file has changed, load it again.` } : answer;
}

async function call(path, options) {
  try {
    return await (await fetch(path, options)).json();
  } catch {
    return { error: "forecog does not answer. Check that it is still running in its terminal.", unreachable: true };
  }
}
