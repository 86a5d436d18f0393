// HTTP API client. Responses are cached in memory only, so that an undo needs no request.

const TIMEOUT_MS = 10_000;
const responseCache = new Map();

async function fetchJson(path, body) {
  const cacheKey = body ?? path;
  if (responseCache.has(cacheKey)) return responseCache.get(cacheKey);
  let response, payload;
  try {
    const postOptions = body && { method: "POST", headers: { "Content-Type": "application/json" }, body };
    response = await fetch(path, { ...postOptions, signal: AbortSignal.timeout(TIMEOUT_MS) });
    payload = await response.json();
  } catch {
    throw new Error("The server did not answer.");
  }
  if (!response.ok) throw new Error(`That did not go through: ${payload.detail}.`);
  responseCache.set(cacheKey, payload);
  return payload;
}

export const fetchModelInfo = () => fetchJson("v1/model");
export const fetchTurn = (evidence) => fetchJson("v1/consult", JSON.stringify(evidence));
