// Calls to the service's HTTP API, the same as any program makes.

// With any proxy's prefix, and without a password that the address may hold.
export const root = new URL(document.documentElement.dataset.root, location.origin + location.pathname).href;

export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}
export class Unreachable extends Error {
  message = "The service cannot be reached. Check the connection, and try again.";
}
export class FileChanged extends Error {
  message = "The file has been changed or moved since you chose it. Choose it again.";
}
export class Cancelled extends Error {
  message = "Cancelled. Nothing was stored.";
}

const GATEWAY_FAILURES = [502, 504];

// Resolves to the finished XMLHttpRequest: fetch cannot report an upload's progress.
// `options` go beside a `file` as a form, or else as JSON.
export async function send(method, path, { file, options, headers = {}, signal, onUpload } = {}) {
  if (signal?.aborted) throw new Cancelled();
  const request = new XMLHttpRequest();
  request.open(method, root + path);
  request.responseType = "blob";
  for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
  if (options && !file) request.setRequestHeader("Content-Type", "application/json");
  if (onUpload) request.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file ? formOf(file, options) : options && JSON.stringify(options));
  });
  const { status } = request;
  if (signal?.aborted) throw new Cancelled();
  if (status >= 200 && status < 300) return request;
  if (status === 401) throw new Refused(status, "You are no longer signed in. Reload the page to sign in.");
  // A browser reports a file that it will no longer read as a failure of the network.
  if (!status && file && !(await isReadable(file))) throw new FileChanged();
  if (!status || GATEWAY_FAILURES.includes(status)) throw new Unreachable();
  const problem = await contentOf(request).catch(() => null);
  throw new Refused(status, problem?.detail ?? `The service answered with status ${status}.`);
}

export const call = async (...request) => contentOf(await send(...request));

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

async function contentOf(request) {
  return request.response?.size ? JSON.parse(await request.response.text()) : null;
}

// Lists and maps go as JSON, so that no name in them is ever taken for anything but a name.
function formOf(file, options) {
  const form = new FormData();
  for (const [name, value] of Object.entries(options ?? {})) {
    form.append(name, typeof value === "object" ? JSON.stringify(value) : value);
  }
  form.append("file", file);
  return form;
}

const isReadable = (file) => file.slice(0, 1).arrayBuffer().then(() => true, () => false);
