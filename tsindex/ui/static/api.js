// Calls to the server. A refusal becomes an Error with the server's message.

const token = new URLSearchParams(location.search).get("token") ?? "";

async function call(path, { headers, ...options }) {
  const authorization = `Bearer ${encodeURIComponent(token)}`;
  const response = await fetch(`api/${path}`, { ...options, headers: { ...headers, authorization } }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the server does not answer; start “tsindex serve” again");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({ error: "the server failed; its terminal shows the cause" }));
  throw new Error(body.error);
}

// An array becomes a repeated parameter.
export function get(path, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  return call(`${path}?${new URLSearchParams(pairs)}`, {});
}

export function post(path, body, signal) {
  return call(path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
}

export function upload(file) {
  return call(`uploads?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
}

// The conditions in a filter's text, which has semicolons between them.
export function conditions(text = "") {
  return (text.match(/(?:"[^"]*"|'[^']*'|[^;])+/g) ?? []).filter((condition) => condition.trim());
}
