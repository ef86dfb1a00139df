// The HTTP client. It reads events with fetch, because EventSource cannot send an API key.

import { getApiKey, promptForKey } from "./key.js";

// The gateway sends a comment every 15 s, so a longer idle period means a dead connection.
const IDLE_TIMEOUT_MS = 40_000;

class HttpError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

// Keep large integers, such as 64-bit IDs, as raw JSON, because a double would lose digits.
const parseJson = (text) =>
  JSON.parse(text, (_, value, context) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value)
      ? JSON.rawJSON(context.source)
      : value,
  );

async function sendRequest(path, { body, headers, ...options } = {}) {
  const key = getApiKey();
  const response = await fetch(path, {
    ...options,
    body: body && JSON.stringify(body),
    headers: {
      "Content-Type": "application/json",
      ...(key && { Authorization: `Bearer ${key}` }),
      ...headers,
    },
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service cannot be reached.");
  });
  if (response.ok) return response;
  const { detail = `HTTP ${response.status}` } = await response.json().catch(() => ({}));
  if (response.status === 401 && key === getApiKey()) promptForKey();
  throw new HttpError(response.status, detail);
}

export const getJson = async (path, signal) =>
  parseJson(await (await sendRequest(path, { signal })).text());
export const postJson = async (path, body, headers) =>
  (await sendRequest(path, { method: "POST", body, headers })).json();
export const deleteResource = (path) => sendRequest(path, { method: "DELETE" });

/** Yield each task event once as `[name, data]`, reconnecting as needed until `done`. */
export async function* streamTaskEvents(id, signal, onConnectionChange) {
  const headers = {};
  for (let failureCount = 0; ; failureCount++) {
    try {
      for await (const event of readServerSentEvents(`tasks/${id}/events`, headers, signal)) {
        onConnectionChange(true);
        if (!event.data) continue;
        failureCount = 0;
        headers["Last-Event-ID"] = event.id;
        yield [event.event, parseJson(event.data)];
        if (event.event === "done") return;
      }
    } catch (error) {
      if (error.status < 500) throw error;
    }
    signal.throwIfAborted();
    onConnectionChange(false);
    await new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failureCount, 5000)));
  }
}

/** Yield an empty object on connection, then the fields of each SSE event or comment. */
async function* readServerSentEvents(path, headers, signal) {
  const controller = new AbortController();
  const startIdleTimer = () => setTimeout(() => controller.abort(), IDLE_TIMEOUT_MS);
  let timer = startIdleTimer();
  try {
    const response = await sendRequest(path, {
      headers,
      signal: AbortSignal.any([signal, controller.signal]),
    });
    yield {};
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let buffer = "", chunk; !(chunk = await reader.read()).done;) {
      clearTimeout(timer);
      timer = startIdleTimer();
      const blocks = (buffer + chunk.value).split("\n\n");
      buffer = blocks.pop();
      yield* blocks.map((block) => Object.fromEntries(block.split("\n").map(parseField)));
    }
  } finally {
    clearTimeout(timer);
    controller.abort();
  }
}

function parseField(line) {
  const colonIndex = line.indexOf(":");
  return [line.slice(0, colonIndex), line.slice(colonIndex + 2)];
}
